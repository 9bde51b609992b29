#include "dt2/signals/unicode.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <array>
#include <cstdlib>

#include "lt/core/error.hpp"

namespace dt2::signals {
namespace {

const std::uint8_t* code_units(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.empty() ? "" : text.data());
}

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// PCRE2's \s takes in U+180E, which Unicode and the tokenizers library do not count as a space.
std::string with_unicode_spaces(std::string_view expression) {
  std::string exact;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const std::string_view unit = expression.substr(i, expression[i] == '\\' ? 2 : 1);
    exact += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
    i += unit.size() - 1;
  }
  return exact;
}

/// The first character's length in bytes, which is negative if it is not UTF-8, and its code point.
std::pair<std::ptrdiff_t, std::int32_t> first_character(std::string_view text) {
  std::int32_t code_point = 0;
  const std::ptrdiff_t length = utf8proc_iterate(code_units(text), std::ssize(text), &code_point);
  return {length, code_point};
}

std::string normal_form(std::string_view text, utf8proc_option_t form) {
  std::uint8_t* mapped = nullptr;
  const std::ptrdiff_t length = utf8proc_map(code_units(text), std::ssize(text), &mapped, form);
  const std::unique_ptr<std::uint8_t, void (*)(void*)> owner(mapped, std::free);
  lt::require(length >= 0, "normalising text: ", utf8proc_errmsg(length));
  return {mapped, mapped + length};
}

}  // namespace

pattern::pattern(std::string_view expression) {
  const std::string exact = with_unicode_spaces(expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(code_units(exact), exact.size(), PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error,
                            &offset, nullptr),
              pcre2_code_free);
  if (!code_) lt::fail("the pattern ", expression, " is not valid: ", pcre_message(error));
}

std::vector<std::string_view> pattern::matches(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  std::vector<std::string_view> found;
  for (std::size_t start = 0; start < text.size();) {
    const int result =
        pcre2_match(code_.get(), code_units(text), text.size(), start, PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) lt::fail("matching text: ", pcre_message(result));
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match.get());
    found.push_back(text.substr(ends[0], ends[1] - ends[0]));
    start = ends[1];
  }
  return found;
}

std::string pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  PCRE2_SIZE length = text.size() + 1;
  int status = PCRE2_ERROR_NOMEMORY;
  while (status == PCRE2_ERROR_NOMEMORY) {  // A call without enough room says how much it needs.
    result.resize(length);
    status = pcre2_substitute(code_.get(), code_units(text), text.size(), 0,
                              PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH, nullptr, nullptr,
                              code_units(replacement), replacement.size(),
                              reinterpret_cast<PCRE2_UCHAR*>(result.data()), &length);
  }
  if (status < 0) lt::fail("replacing text: ", pcre_message(status));
  result.resize(length);
  return result;
}

std::string composed(std::string_view text) { return normal_form(text, UTF8PROC_COMPOSE); }
std::string decomposed(std::string_view text) { return normal_form(text, UTF8PROC_DECOMPOSE); }

std::string lowercase(std::string_view text) {
  std::string lower;
  for (const std::string_view character : characters(text)) {
    lower += to_utf8(utf8proc_tolower(first_character(character).second));
    if (character == "\u0130") lower += "\u0307";  // The one capital that becomes two characters.
  }
  return lower;
}

std::string to_utf8(std::int32_t code_point) {
  std::array<std::uint8_t, 4> bytes{};
  const std::ptrdiff_t length = utf8proc_encode_char(code_point, bytes.data());
  return {bytes.begin(), bytes.begin() + length};
}

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> each;
  for (; !text.empty(); text.remove_prefix(each.back().size())) {
    const std::ptrdiff_t length = first_character(text).first;
    lt::require(length > 0, "splitting text: it is not UTF-8");
    each.push_back(text.substr(0, length));
  }
  return each;
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  for (bool after_fault = false; !bytes.empty();) {
    const std::ptrdiff_t length = first_character(bytes).first;
    if (length > 0) text += bytes.substr(0, length);
    if (length < 0 && !after_fault) text += "\uFFFD";
    after_fault = length < 0;
    bytes.remove_prefix(after_fault ? 1 : length);
  }
  return text;
}

}  // namespace dt2::signals
