#pragma once

#include <cstdint>
#include <functional>
#include <span>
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

/// Gives the frozen features of that image's entities, a row each.
using feature_loader = std::function<std::span<const float>(index_t image)>;

/// What the encoder sees: the network's configuration says which of the two.
struct entity_inputs {
  image_loader images;
  feature_loader features;
};

}  // namespace lt::scene
