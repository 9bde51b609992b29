#include "dt2/draw/markup.hpp"

#include <utf8proc.h>

#include <algorithm>

namespace dt2 {
namespace {

utf8proc_int32_t visible_character(utf8proc_int32_t c) {
  constexpr utf8proc_int32_t replacement = 0xFFFD;
  if (c < 0) return replacement;
  if (c < 0x20) return 0x2400 + c;
  if (c == 0x7F) return 0x2421;
  const bool control = c >= 0x80 && c < 0xA0;
  const bool direction = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  const bool not_xml = c == 0xFFFE || c == 0xFFFF;
  return control || direction || not_xml ? replacement : c;
}

}  // namespace

std::string visible_text(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t c = -1;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &c);
    utf8proc_uint8_t bytes[4];
    result.append(bytes, bytes + utf8proc_encode_char(visible_character(c), bytes));
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return result;
}

std::string escape_markup(std::string_view text) {
  std::string result;
  for (const char c : visible_text(text)) {
    switch (c) {
      case '&':
        result += "&amp;";
        break;
      case '<':
        result += "&lt;";
        break;
      case '>':
        result += "&gt;";
        break;
      case '"':
        result += "&quot;";
        break;
      case '\'':
        result += "&#39;";
        break;
      default:
        result += c;
    }
  }
  return result;
}

}  // namespace dt2
