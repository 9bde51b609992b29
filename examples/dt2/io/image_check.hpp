#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dt2/io/dataset.hpp"
#include "dt2/io/image.hpp"

namespace dt2 {

/// What is wrong with a split's image files, in the order of its scenes.
struct image_problems {
  lt::index_t missing = 0;
  fs::path first_missing;
  std::vector<std::string> unreadable;  ///< Whole messages, as are the next.
  std::vector<std::string> wrong_size;  ///< The recorded width and height are not the image's.
};

/// Looks at the header of every image. Damage further on in a file shows only when it is decoded.
image_problems check_images(const data_split& split);

/// A message, with its place, if `image` records a size other than `actual`.
std::optional<std::string> size_mismatch(const data_split& split, const scene& image, image_size actual);

}  // namespace dt2
