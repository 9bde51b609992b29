#include <png.h>

#include "dt2/io/codecs.hpp"
#include "dt2/io/error.hpp"

namespace dt2 {

rgb_image decode_png(std::FILE* file, const fs::path& path, decode what) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> cleanup(&png, png_image_free);
  const auto check = [&](int succeeded) {
    if (!succeeded) reject(path.string(), "unreadable PNG: ", std::feof(file) ? "the file is cut short" : png.message);
  };
  check(png_image_begin_read_from_stdio(&png, file));
  rgb_image image = blank_image(png.width, png.height, path, what);
  if (what == decode::header) return image;
  png.format = PNG_FORMAT_RGB;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Or libpng would take 16-bit samples for linear light, and brighten them.
  const png_color white{255, 255, 255};
  check(png_image_finish_read(&png, &white, image.pixels.data(), 0, nullptr));
  return image;
}

std::string encode_png(const rgb_image& image) {
  lt::require<lt::shape_error>(std::ssize(image.pixels) == std::int64_t{3} * image.width * image.height,
                               "encode_png: ", image.pixels.size(), " bytes for ", image.width, " x ", image.height,
                               " pixels");
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB,
                .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  const int succeeded = png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr);
  lt::require<lt::error>(succeeded != 0, "encode_png: ", png.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace dt2
