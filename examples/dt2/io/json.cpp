#include "dt2/io/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "dt2/io/json_parser.hpp"
#include "dt2/io/limits.hpp"

namespace dt2 {

std::string json_quote(std::string_view text) {
  simdjson::builder::string_builder out(text.size() + 2);
  out.escape_and_append_with_quotes(text);
  return std::string(out.view().value());
}

std::string printable(std::string_view name) {
  return std::ranges::any_of(name, [](unsigned char c) { return c < ' '; }) ? json_quote(name) : std::string(name);
}

std::string to_json_list(std::span<const std::string> items) {
  std::string out = "[";
  for (const std::string& item : items) out += (out.size() > 1 ? "," : "") + json_quote(item);
  return out + "]";
}

std::vector<std::string> from_json_list(std::string_view json, std::string_view place) {
  return json::at([&] { return place; }, [&] { return json::texts(json::parser().parse(json), "the value"); });
}

namespace json {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`, if at most `most`.
bool within_edits(std::string_view a, std::string_view b, int most) {
  const auto [rest_a, rest_b] = std::ranges::mismatch(a, b);
  a.remove_prefix(rest_a - a.begin());
  b.remove_prefix(rest_b - b.begin());
  if (a.empty() || b.empty()) return std::cmp_less_equal(a.size() + b.size(), most);
  if (most == 0) return false;
  const bool swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return within_edits(a.substr(1), b, most - 1) || within_edits(a, b.substr(1), most - 1) ||
         within_edits(a.substr(1), b.substr(1), most - 1) ||
         (swapped && within_edits(a.substr(2), b.substr(2), most - 1));
}

bool looks_like(std::string_view written, std::string_view key) {
  std::string plain;
  for (const unsigned char c : written) {
    if (c != ' ' && c != '_') plain += static_cast<char>(std::tolower(c));
  }
  // Words in their own right that happen to lie close to a key.
  for (const std::string_view word : {"weight", "locations", "rotations", "scope", "store", "fill", "tile"}) {
    if (plain == word) return false;
  }
  if (key == "relations" && plain.starts_with("relationship")) return true;
  return within_edits(plain, key, key.size() > 7 ? 2 : 1);
}

/// Reads all of a value, which makes the lazy parser stop at the first fault in it.
void walk(simdjson::ondemand::value v, std::size_t depth) {
  using simdjson::ondemand::json_type;
  if (depth > limits::nesting) return;
  switch (v.type()) {
    case json_type::array:
      for (auto item : v.get_array()) walk(item.value(), depth + 1);
      break;
    case json_type::object:
      for (auto pair : v.get_object()) walk(pair.value().value(), depth + 1);
      break;
    case json_type::string:
      static_cast<void>(v.get_string().value());
      break;
    case json_type::boolean:
      static_cast<void>(v.get_bool().value());
      break;
    default:
      if (!v.is_null()) static_cast<void>(v.get_double().value());
  }
}

/// " near ..." for the first syntax error of `text`, or nothing where that cannot be told.
std::string locate_fault(std::string_view text) {
  const simdjson::padded_string padded(text);
  simdjson::ondemand::parser lazy;
  simdjson::ondemand::document document;
  const char* position = nullptr;
  if (lazy.iterate(padded).get(document) != simdjson::SUCCESS) return {};
  try {
    walk(document.get_value(), 1);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::INCOMPLETE_ARRAY_OR_OBJECT) return {};
  }
  if (document.current_location().get(position) != simdjson::SUCCESS) return {};
  const std::string_view before = text.substr(0, position - padded.data());
  const auto line = std::ranges::count(before, '\n');
  const std::size_t column = before.size() - (line > 0 ? before.rfind('\n') + 1 : 0);
  return fmt::format(" near {}column {}, {:?}", line > 0 ? fmt::format("line {}, ", line + 1) : "", column + 1,
                     text.substr(before.size(), 16));
}

[[noreturn]] void fail_syntax(std::string_view text, simdjson::error_code error) {
  if (error == simdjson::DEPTH_ERROR) fail("JSON nested deeper than the limit of ", limits::nesting);
  if (error == simdjson::UTF8_ERROR) fail("the text is not UTF-8; save the file in that encoding");
  if (error == simdjson::EMPTY) fail("is empty, where JSON is expected");
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::NUMBER_ERROR || error == simdjson::BIGINT_ERROR) {
    fail("a number is malformed, too large or not finite", locate_fault(text));
  }
  const std::string where = locate_fault(text);
  if (where.find("\"NaN") != std::string::npos || where.find("Infinity") != std::string::npos) {
    fail("a number is not finite", where);
  }
  fail("not valid JSON", where.empty() ? "; it may be cut short, or lack a quote or a bracket" : where);
}

template <class T>
T expect(value v, std::string_view what, std::string_view kind) {
  T result{};
  if (v.get(result) != simdjson::SUCCESS) fail(what, " must be ", kind, ", not ", excerpt(v));
  return result;
}

}  // namespace

parser::parser() {
  if (dom_.allocate(0, limits::nesting + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

value parser::parse(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  value root;
  if (const auto error = dom_.parse(text.data(), text.size()).get(root)) fail_syntax(text, error);
  return root;
}

std::string excerpt(value v) {
  constexpr std::size_t most = 48;
  const std::string whole = simdjson::minify(v);
  return whole.size() <= most ? whole : fmt::format("{:.{}}...", whole, most);
}

simdjson::dom::array list(value v, std::string_view what) { return expect<simdjson::dom::array>(v, what, "a list"); }

simdjson::dom::object object(value v, std::string_view what) {
  return expect<simdjson::dom::object>(v, what, "a JSON object");
}

std::string_view text(value v, std::string_view what) { return expect<std::string_view>(v, what, "text"); }

double number(value v, std::string_view what) { return expect<double>(v, what, "a number"); }

std::int64_t integer(value v, std::string_view what) {
  if (v.type() == simdjson::dom::element_type::DOUBLE) {
    const double x = v.get_double().value_unsafe();
    if (x == std::floor(x) && std::abs(x) < 0x1p53) return static_cast<std::int64_t>(x);
  }
  return expect<std::int64_t>(v, what, "a whole number");
}

std::vector<std::string> texts(value v, std::string_view what) {
  std::vector<std::string> items;
  for (const value item : list(v, what)) items.emplace_back(text(item, "each name"));
  return items;
}

std::array<double, 4> four_numbers(value v, std::string_view what) {
  std::array<double, 4> numbers{};
  std::size_t count = 0;
  bool good = true;
  for (const value item : expect<simdjson::dom::array>(v, what, "a list of four numbers")) {
    good = good && count < 4 && item.get(numbers[count]) == simdjson::SUCCESS;
    ++count;
  }
  if (!good || count != 4) fail(what, " must be a list of four numbers, not ", excerpt(v));
  return numbers;
}

value member(value v, std::string_view key) {
  value found;
  if (object(v, "it").at_key(key).get(found) != simdjson::SUCCESS) fail("\"", key, "\" is missing");
  return found;
}

void find_members(value v, std::span<const std::string_view> keys, std::size_t required, std::span<field> found) {
  const simdjson::dom::object fields = object(v, "it");
  bool others = false;
  for (const auto [key, content] : fields) {
    const auto i = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
    if (i == keys.size()) {
      others = true;
    } else {
      if (found[i].present) fail("\"", key, "\" is given twice");
      found[i] = {true, content};
    }
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (found[i].present) continue;
    for (auto other = fields.begin(); others && other != fields.end(); ++other) {
      if (std::ranges::find(keys, other.key()) == keys.end() && looks_like(other.key(), keys[i])) {
        fail("unknown key ", json_quote(other.key()), "; did you mean \"", keys[i], "\"?");
      }
    }
    if (i < required) fail("\"", keys[i], "\" is missing");
  }
}

}  // namespace json
}  // namespace dt2
