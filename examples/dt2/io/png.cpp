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

}  // namespace dt2
