#include "dt2/io/npy.hpp"

#include <algorithm>
#include <charconv>

#include "dt2/io/elements.hpp"
#include "dt2/io/error.hpp"
#include "dt2/io/json.hpp"

namespace dt2 {
namespace {

/// The text of one value in the header, which is a Python dictionary, from `open` to `close`.
std::string_view npy_field(std::string_view header, std::string_view key, char open, char close, const fs::path& path) {
  const std::size_t name = header.find(key);
  const std::size_t first = name == std::string_view::npos ? name : header.find(open, name + key.size());
  const std::size_t last = first == std::string_view::npos ? first : header.find(close, first + 1);
  if (last == std::string_view::npos) reject(path.string(), "the .npy header has no ", key);
  return header.substr(first + 1, last - first - 1);
}

std::vector<lt::index_t> npy_shape(std::string_view text) {
  std::vector<lt::index_t> shape;
  for (std::size_t at = 0; (at = text.find_first_not_of(" ,L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc{}) return {};
    at = end - text.data();
  }
  return shape;
}

}  // namespace

lt::nn::named_tensor read_npy_matrix(const fs::path& path) {
  const std::string file = read_file(path);
  if (file.size() < 12 || !file.starts_with("\x93NUMPY")) reject(path.string(), "not a .npy file");
  const std::size_t length_bytes = file[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, file.data() + 8, length_bytes);
  const std::size_t start = 8 + length_bytes + length;
  if (start > file.size()) reject(path.string(), "the file ends within its header");
  const auto header = std::string_view(file).substr(8 + length_bytes, length);

  const std::string_view kind = npy_field(header, "'descr'", '\'', '\'', path);
  const std::string_view name = kind == "<f2" ? "F16" : kind == "<f4" ? "F32" : kind == "<f8" ? "F64" : "";
  const element_type* const type = std::ranges::find(element_types, name, &element_type::name);
  if (name.empty()) reject(path.string(), "its dtype is ", printable(kind), "; save float16, float32 or float64");
  const auto shape = npy_shape(npy_field(header, "'shape'", '(', ')', path));
  if (shape.size() != 2) reject(path.string(), "the array needs two axes: rows, and the values of each");
  if (std::cmp_not_equal(bytes_of(shape, type->bytes), file.size() - start)) {
    reject(path.string(), file.size() - start, " bytes are not ", shape[0], " x ", shape[1], " values of ", kind);
  }
  std::vector<float> values(shape[0] * shape[1]);
  type->to_floats(file.data() + start, values);
  if (npy_field(header, "'fortran_order'", ':', ',', path).find("True") != std::string_view::npos) {
    const std::vector<float> by_column = values;
    for (lt::index_t i = 0; i < std::ssize(values); ++i) values[i] = by_column[i % shape[1] * shape[0] + i / shape[1]];
  }
  return {shape, std::move(values)};
}

}  // namespace dt2
