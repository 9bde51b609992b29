#include "dt2/formats/aliases.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "dt2/formats/csv.hpp"
#include "dt2/io/error.hpp"
#include "dt2/io/json.hpp"
#include "dt2/io/progress.hpp"

namespace dt2 {
namespace {

std::string unicode_lower_case(std::string_view text) {
  const auto lower = [](utf8proc_int32_t c, void*) {
    return utf8proc_category(c) == UTF8PROC_CATEGORY_ZS ? ' ' : utf8proc_tolower(c);
  };
  utf8proc_uint8_t* result = nullptr;
  const auto size =
      utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
                          static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE), lower, nullptr);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  lt::require<input_error>(size >= 0, "a name is not UTF-8");
  return {result, result + size};
}

}  // namespace

std::string plain_name(std::string_view text) {
  const bool ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  std::string name = ascii ? std::string(text) : unicode_lower_case(text);
  std::size_t size = 0;
  for (const char c : name) {
    if (static_cast<unsigned char>(c) > ' ') {
      name[size++] = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (size > 0 && name[size - 1] != ' ') {
      name[size++] = ' ';
    }
  }
  name.resize(size > 0 && name[size - 1] == ' ' ? size - 1 : size);
  return name;
}

alias_list::alias_list(const fs::path& path) {
  std::string first_conflict;
  int conflicts = 0;
  for (csv_reader rows(path); rows.next();) {
    if (plain_name(rows[0]).empty()) reject(rows.place(), "the row must start with the name to keep");
    const std::string kept = resolve(rows[0]);
    for (const std::string& name : rows.fields()) {
      if (name.empty() || kept_.emplace(plain_name(name), kept).first->second == kept || conflicts++ > 0) continue;
      first_conflict = fmt::format("{}: {} stays with {}", rows.place(), json_quote(name), json_quote(resolve(name)));
    }
  }
  if (kept_.empty()) reject(path.string(), "holds no names");
  if (conflicts > 0) warn(fmt::format("{}, from an earlier row; names listed again: {}", first_conflict, conflicts));
}

std::string alias_list::resolve(std::string_view name) const {
  const auto found = kept_.find(plain_name(name));
  return found == kept_.end() ? std::string(name) : found->second;
}

}  // namespace dt2
