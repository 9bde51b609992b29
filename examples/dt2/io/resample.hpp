#pragma once

#include "dt2/io/image.hpp"

namespace dt2 {

/// What bilinear resampling does as an image shrinks.
enum class shrinking {
  averaged,  ///< Every pixel counts, as in Pillow and torchvision.
  sampled    ///< Only the four nearest do, as in OpenCV.
};

/// The whole of `image`, stretched to `size`.
rgb_image resample(const rgb_image& image, image_size size, shrinking how = shrinking::averaged);

}  // namespace dt2
