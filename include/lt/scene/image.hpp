#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lt/core/config.hpp"

namespace lt::scene {

/// Upright pixels: `height` rows of `width` times red, green and blue.
struct rgb_image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
};

/// Gives the image with that number in a scene table. Several threads call it at once.
using image_loader = std::function<rgb_image(index_t image)>;

}  // namespace lt::scene
