#pragma once

// For the readers' source files only: simdjson is slow to compile.

#include <simdjson.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dt2/io/error.hpp"

namespace dt2::json {

using value = simdjson::dom::element;

/// A fault in a document, without its place, which `at` adds. Readers thus build no message until one is needed.
struct fault : input_error {
  using input_error::input_error;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... cause) {
  lt::fail<fault>(cause...);
}

/// Runs `read`, and puts `place()` and a colon before the message of any fault in it.
template <class Place, class Read>
decltype(auto) at(const Place& place, const Read& read) {
  try {
    return read();
  } catch (const fault& cause) {
    fail(place(), ": ", cause.what());
  }
}

/// Parses documents, each valid until the next is parsed. A byte-order mark is skipped.
class parser {
 public:
  parser();
  value parse(std::string_view text);

 private:
  simdjson::dom::parser dom_;
};

/// The start of `v` as JSON, for messages.
std::string excerpt(value v);

// Each of these fails with a message that calls the value `what`.
simdjson::dom::array list(value v, std::string_view what);
simdjson::dom::object object(value v, std::string_view what);
std::string_view text(value v, std::string_view what);
double number(value v, std::string_view what);
std::int64_t integer(value v, std::string_view what);  ///< 7.0 counts as 7.
std::vector<std::string> texts(value v, std::string_view what);
std::array<double, 4> four_numbers(value v, std::string_view what);
value member(value v, std::string_view key);

/// A member that an object may lack.
struct field {
  bool present = false;
  value content;

  /// Whether it is there and not null.
  bool given() const { return present && !content.is_null(); }
};

/// Fills `found[i]` with the value of `keys[i]`, of which the first `required` must be there. Other keys are ignored,
/// unless one looks like a misspelling of an absent key.
void find_members(value v, std::span<const std::string_view> keys, std::size_t required, std::span<field> found);

template <std::size_t N>
std::array<field, N> members(value v, const std::string_view (&keys)[N], std::size_t required) {
  std::array<field, N> found;
  find_members(v, keys, required, found);
  return found;
}

}  // namespace dt2::json
