#pragma once

#include <cstdint>
#include <vector>

#include "dt2/io/file.hpp"
#include "lt/scene/image.hpp"

namespace dt2 {

struct image_size {
  int width = 0;
  int height = 0;

  friend bool operator==(const image_size&, const image_size&) = default;
};

using lt::scene::rgb_image;

/// Decodes a JPEG, a PNG or a GIF's first frame, whatever the file is called, and turns a JPEG as its EXIF orientation
/// says. Transparent pixels lie on white. Thread-safe, as are the functions below.
/// @throws input_error naming the file if it is missing, truncated, corrupt or over the pixel limit.
rgb_image read_image(const fs::path& path);

/// The size that `read_image` would give, from the file's header alone.
image_size read_image_size(const fs::path& path);

/// The bytes of a JPEG file, with colour at full resolution. `quality` is from 1 to 100.
std::string encode_jpeg(const rgb_image& image, int quality = 90);

}  // namespace dt2
