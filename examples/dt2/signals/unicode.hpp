#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

/// Operations on UTF-8 text, which must be valid unless a function says otherwise.
namespace dt2::signals {

/// A regular expression over Unicode characters.
class pattern {
 public:
  /// @throws lt::value_error if `expression` is not one.
  explicit pattern(std::string_view expression);

  /// The matches that are not empty, from left to right, as parts of `text`.
  std::vector<std::string_view> matches(std::string_view text) const;

  /// `text` with each match replaced. In `replacement`, $0 is the match and $$ a dollar sign.
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

std::string composed(std::string_view text);    ///< NFC.
std::string decomposed(std::string_view text);  ///< NFD.
std::string lowercase(std::string_view text);

std::string to_utf8(std::int32_t code_point);

/// The characters of `text`, as parts of it.
std::vector<std::string_view> characters(std::string_view text);

/// Any `bytes`, with U+FFFD for each run of them that is not UTF-8.
std::string valid_utf8(std::string_view bytes);

}  // namespace dt2::signals
