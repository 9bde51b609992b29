#include "dt2/io/resample.hpp"

#include <algorithm>
#include <cmath>

namespace dt2 {
namespace {

/// Stretches `image` to `count` rows, and writes those as columns.
rgb_image resample_rows(const rgb_image& image, int count, shrinking how) {
  const double scale = 1.0 * image.height / count;
  const double reach = how == shrinking::averaged ? std::max(scale, 1.0) : 1.0;
  const std::int64_t length = std::int64_t{3} * image.width;
  rgb_image turned{count, image.width, std::vector<std::uint8_t>(length * count)};
  std::vector<float> row(length);
  for (std::int64_t y = 0; y < count; ++y) {
    const double centre = (static_cast<double>(y) + 0.5) * scale;
    const int end = std::min(image.height, static_cast<int>(std::lround(centre + reach)));
    std::ranges::fill(row, 0.0F);
    float total = 0;
    for (int from = std::max(0, static_cast<int>(std::lround(centre - reach))); from < end; ++from) {
      const auto weight = static_cast<float>(1 - std::abs(from + 0.5 - centre) / reach);
      const std::uint8_t* source = &image.pixels[from * length];
#pragma omp simd
      for (std::int64_t i = 0; i < length; ++i) row[i] += weight * static_cast<float>(source[i]);
      total += weight;
    }
    for (std::int64_t x = 0; x < image.width; ++x) {
      for (int c = 0; c < 3; ++c) {
        turned.pixels[3 * (x * count + y) + c] = static_cast<std::uint8_t>(std::rint(row[3 * x + c] / total));
      }
    }
  }
  return turned;
}

}  // namespace

rgb_image resample(const rgb_image& image, image_size size, shrinking how) {
  if (size == image_size{image.width, image.height}) return image;
  return resample_rows(resample_rows(image, size.height, how), size.width, how);
}

}  // namespace dt2
