#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "lt/backend/host/allocator.hpp"
#include "lt/core/error.hpp"
#include "lt/scene/image.hpp"

namespace lt::scene {

/// A part of an image, in pixels.
struct crop_box {
  float x1, y1, x2, y2;

  /// The part of it within an image, which may be empty.
  crop_box clipped(int width, int height) const {
    const auto right = static_cast<float>(width);
    const auto bottom = static_cast<float>(height);
    const float x = std::clamp(x1, 0.0F, right);
    const float y = std::clamp(y1, 0.0F, bottom);
    return {x, y, std::clamp(x2, x, right), std::clamp(y2, y, bottom)};
  }
};

inline namespace LT_TARGET {

/// Stretches boxes to `size` x `size` RGB bytes with Pillow's bilinear filter, on the calling thread. The filter is a
/// triangle that widens with the reduction, so every source pixel counts and nothing aliases.
class cropper {
 public:
  explicit cropper(index_t size) : size_(size), line_(3 * size + 4) {}

  /// The box is clipped to the image; one that is empty then repeats the nearest pixels.
  /// @throws lt::shape_error if the image's bytes do not fill its size.
  void operator()(const rgb_image& image, crop_box box, std::uint8_t* crop) {
    require<shape_error>(
        image.width > 0 && image.height > 0 && std::ssize(image.pixels) == index_t{3} * image.width * image.height,
        "crop: ", image.pixels.size(), " bytes are not ", image.width, " x ", image.height, " x 3");
    box = box.clipped(image.width, image.height);
    across_.plan(box.x1, box.x2, image.width, size_);
    down_.plan(box.y1, box.y2, image.height, size_);
    const index_t left = across_.first.front();
    const index_t values = 3 * (across_.first.back() + across_.taps - left);
    const index_t stride = index_t{3} * image.width;
    const index_t padded = divide_up(values, whole_vectors) * whole_vectors;
    row_.assign(padded + 1, 0);
    for (index_t y = 0; y < size_; ++y) {
      const index_t start = down_.first[y] * stride + 3 * left;
      const bool has_room = start + (down_.taps - 1) * stride + padded <= std::ssize(image.pixels);
      blend_rows(&image.pixels[start], stride, &down_.weights[y * down_.taps], has_room ? padded : values);
      blend_columns(left);
      round_line(crop + 3 * size_ * y);
    }
  }

 private:
  /// Reading on to a multiple of this many bytes spares the vector loops their scalar ends.
  static constexpr index_t whole_vectors = 64;

  /// Along one axis: each output pixel is a weighted sum of `taps` source pixels in a row.
  struct filter {
    index_t taps = 0;
    std::vector<index_t> first;
    std::vector<float> weights;

    void plan(float from, float to, index_t extent, index_t size) {
      const double step = static_cast<double>(to - from) / static_cast<double>(size);
      const double support = std::max(step, 1.0);
      taps = std::min(static_cast<index_t>(std::ceil(2 * support)), extent);
      first.resize(size);
      weights.resize(size * taps);
      for (index_t i = 0; i < size; ++i) {
        const double centre = from + (static_cast<double>(i) + 0.5) * step;
        first[i] = std::clamp(static_cast<index_t>(std::floor(centre - support + 0.5)), index_t{0}, extent - taps);
        const auto offset = static_cast<float>(static_cast<double>(first[i]) + 0.5 - centre);
        const auto reach = static_cast<float>(support);
        float* const own = &weights[i * taps];
        float total = 0;
        for (index_t k = 0; k < taps; ++k) {
          total += own[k] = std::max(reach - std::abs(offset + static_cast<float>(k)), 0.0F);
        }
        for (index_t k = 0; k < taps; ++k) own[k] *= 1 / total;
      }
    }
  };

  /// Rows come first, because their bytes lie side by side and fill whole vectors.
  void blend_rows(const std::uint8_t* source, index_t stride, const float* weights, index_t values) {
    const auto blend = [&, taps = down_.taps](index_t first, auto count) {
      float sums[whole_vectors] = {};
      for (index_t k = 0; k < taps; ++k) {
        const std::uint8_t* const bytes = source + k * stride + first;
        for (index_t i = 0; i < count; ++i) sums[i] += weights[k] * static_cast<float>(bytes[i]);
      }
      std::copy_n(sums, whole_vectors, &row_[first]);
    };
    index_t done = 0;
    for (; done + whole_vectors <= values; done += whole_vectors) {
      blend(done, std::integral_constant<index_t, whole_vectors>{});
    }
    if (done < values) blend(done, values - done);
  }

  /// A pixel is a vector of four, whose last value the next pixel overwrites. Two are summed at a time.
  void blend_columns(index_t left) {
    using pixel = float __attribute__((vector_size(16)));
    const auto with = [&](auto taps) {
      const float* const row = row_.data();
      const float* const weights = across_.weights.data();
      const index_t* const first = across_.first.data();
      float* const line = line_.data();
      const auto term = [&](index_t x, index_t k) {
        pixel source;
        std::memcpy(&source, row + 3 * (first[x] - left + k), sizeof source);
        return source * weights[x * taps + k];
      };
      for (index_t x = 0, size = size_; x < size; x += 2) {
        const index_t next = std::min(x + 1, size - 1);
        pixel even = term(x, 0);
        pixel odd = term(next, 0);
        for (index_t k = 1; k < taps; ++k) {
          even += term(x, k);
          odd += term(next, k);
        }
        std::memcpy(line + 3 * x, &even, sizeof even);
        std::memcpy(line + 3 * x + 3, &odd, sizeof odd);
      }
    };
    if (across_.taps == 2) {
      with(std::integral_constant<index_t, 2>{});
    } else if (across_.taps == 3) {
      with(std::integral_constant<index_t, 3>{});
    } else {
      with(across_.taps);
    }
  }

  void round_line(std::uint8_t* out) const {
    const float* const line = line_.data();
    const index_t values = 3 * size_;
#pragma omp simd
    for (index_t i = 0; i < values; ++i) {
      out[i] = static_cast<std::uint8_t>(line[i] + 0.5F);  // NOLINT(bugprone-incorrect-roundings): never negative.
    }
  }

  index_t size_;
  filter across_, down_;
  std::vector<float, aligned_allocator<float>> row_, line_;
};

}  // namespace LT_TARGET
}  // namespace lt::scene
