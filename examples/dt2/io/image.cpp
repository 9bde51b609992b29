#include "dt2/io/image.hpp"

#include "dt2/io/codecs.hpp"
#include "dt2/io/error.hpp"
#include "dt2/io/limits.hpp"
#include "dt2/io/reduced_image.hpp"

namespace dt2 {
namespace {

constexpr std::string_view jpeg_magic = "\xFF\xD8";

std::string first_bytes(std::FILE* file, const fs::path& path) {
  std::string magic;
  read_more(file, path, 4, magic);
  if (std::fseek(file, 0, SEEK_SET) != 0) reject(path.string(), "an image must be a file, not a pipe");
  return magic;
}

rgb_image decode_image(const fs::path& path, decode what) {
  const file_handle file = open_input(path);
  const std::string magic = first_bytes(file.get(), path);
  if (magic.starts_with(jpeg_magic)) return decode_jpeg(file.get(), path, what);
  if (magic == "\x89PNG") return decode_png(file.get(), path, what);
  if (magic == "GIF8") return decode_gif(file.get(), path, what);
  reject(path.string(), magic.empty() ? "is empty" : "is not a JPEG, PNG or GIF image");
}

}  // namespace

rgb_image blank_image(std::int64_t width, std::int64_t height, const fs::path& path, decode what) {
  if (width < 1 || height < 1) reject(path.string(), "the image has no pixels");
  if (width * height > limits::pixels) {
    reject(path.string(), width, " x ", height, " pixels are more than the limit of ", limits::pixels);
  }
  return {static_cast<int>(width), static_cast<int>(height),
          std::vector<std::uint8_t>(what == decode::pixels ? width * height * 3 : 0, 255)};
}

rgb_image read_image(const fs::path& path) { return decode_image(path, decode::pixels); }

lt::scene::reduced_image read_reduced_image(const fs::path& path, const lt::scene::reduction_limit& limit) {
  const file_handle file = open_input(path);
  if (first_bytes(file.get(), path).starts_with(jpeg_magic)) return decode_reduced_jpeg(file.get(), path, limit);
  return lt::scene::unreduced(read_image(path));
}

image_size read_image_size(const fs::path& path) {
  const rgb_image header = decode_image(path, decode::header);
  return {header.width, header.height};
}

}  // namespace dt2
