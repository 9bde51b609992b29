#pragma once

#include <array>

#include "dt2/io/image.hpp"
#include "lt/scene/graph.hpp"

namespace dt2::signals {

/// Pillow's numbers for its filters, which preprocessor_config.json uses too.
enum class filter { bilinear = 2, bicubic = 3 };

using colour = std::array<std::uint8_t, 3>;

/// The whole pixels of `image` that `bounds` touches, at least one, in the middle of a square of `fill`, resized to
/// `size`. It gives the bytes that Pillow's `resize` does, and never builds the square, which may be huge.
rgb_image square_crop(const rgb_image& image, const lt::scene::box& bounds, colour fill, image_size size, filter kind);

}  // namespace dt2::signals
