#pragma once

#include <cstdint>

#include "lt/core/backend.hpp"
#include "lt/core/bf16.hpp"
#include "lt/nn/augmentation.hpp"

namespace lt::nn {

/// An RGB image in the memory of backend `B`, row after row.
template <class B>
struct image_view {
  const std::uint8_t* pixels = nullptr;
  index_t width = 0;
  index_t height = 0;
};

/// A box in pixels, and which of the output's crops it becomes.
struct crop_request {
  float x1, y1, x2, y2;
  index_t place;
};

inline namespace LT_TARGET {
namespace kernel {

/// The source pixels that one output pixel draws on along one axis, under a triangle filter. The triangle widens with
/// the reduction, so every source pixel counts and nothing aliases.
struct filter_taps {
  float centre, inverse_support;
  index_t first, last;

  LT_HD filter_taps(float from, float to, index_t extent, index_t place, index_t size) {
    const auto limit = static_cast<float>(extent);
    from = math::min(math::max(from, 0), limit);
    const float step = (math::min(math::max(to, from), limit) - from) / static_cast<float>(size);
    const float support = math::max(step, 1);
    centre = from + (static_cast<float>(place) + 0.5F) * step;
    inverse_support = 1 / support;
    first = static_cast<index_t>(math::max(centre - support + 0.5F, 0));
    last = static_cast<index_t>(math::min(centre + support + 0.5F, limit));
  }

  LT_HD float weight(index_t i) const {
    return math::max(1 - math::abs(static_cast<float>(i) + 0.5F - centre) * inverse_support, 0);
  }
};

template <class B>
struct crop {
  image_view<B> image;
  const crop_request* boxes;
  index_t size;
  std::uint8_t* crops;
  LT_HD void operator()(index_t i) const {
    const crop_request box = boxes[i / (size * size)];
    std::uint8_t* const out = crops + 3 * (box.place * size * size + i % (size * size));
    const filter_taps across(box.x1, box.x2, image.width, i % size, size);
    const filter_taps down(box.y1, box.y2, image.height, i / size % size, size);
    array<float, 4> sums{};  // Red, green, blue and the weight.
    for (index_t y = down.first; y < down.last; ++y) {
      const float row_weight = down.weight(y);
      for (index_t x = across.first; x < across.last; ++x) {
        const float weight = row_weight * across.weight(x);
        const std::uint8_t* const source = image.pixels + 3 * (y * image.width + x);
        sums[0] += weight * static_cast<float>(source[0]);
        sums[1] += weight * static_cast<float>(source[1]);
        sums[2] += weight * static_cast<float>(source[2]);
        sums[3] += weight;
      }
    }
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): the value is never negative.
    for (int c = 0; c < 3; ++c) out[c] = static_cast<std::uint8_t>(sums[c] / sums[3] + 0.5F);
  }
};

/// One line of an image. It reads its crop through an affine map, between four pixels.
template <class T>
struct standardise {
  using real = real_t<T>;
  const std::uint8_t* crops;
  const index_t* rows;
  index_t size;
  augmentation jitter;
  T* images;

  struct sample {
    index_t low, high;
    real share;  ///< Of `high`.
  };

  /// The pixels on both sides of a place, counted from the centre. Past the edge, the edge repeats.
  LT_HD sample around(real place) const {
    const auto last = static_cast<real>(size - 1);
    const real x = math::min(math::max(last / 2 + place, 0), last);
    const auto low = static_cast<index_t>(x);
    return {low, low + 1 < size ? low + 1 : low, x - static_cast<real>(low)};
  }

  LT_HD void operator()(index_t line) const {
    constexpr array<real, 3> mean{{real(0.485), real(0.456), real(0.406)}};
    constexpr array<real, 3> deviation{{real(0.229), real(0.224), real(0.225)}};
    const auto words = philox(jitter.key, line / size);
    int used = 0;
    const auto random = [&](double spread) {
      const auto byte = static_cast<real>((words[used / 4] >> (used % 4 * 8)) & 255U);
      ++used;
      return static_cast<real>(spread) * (byte / real(127.5) - 1);
    };
    struct axis {
      real zoom, skew, shift, hole, hole_radius;
    };
    const auto extent = static_cast<double>(size);
    const auto random_axis = [&] {
      return axis{1 + random(jitter.box), random(jitter.skew), random(jitter.box * extent / 2), random(extent / 2),
                  random(jitter.erase * extent / 2)};
    };
    const axis across = random_axis();
    const axis down = random_axis();
    const real gain = (1 + random(jitter.light)) / 255;
    const real offset = random(jitter.light / 4);

    const std::uint8_t* const crop = crops + 3 * size * size * rows[line / size];
    const auto mix = [](real a, real b, real share) { return a + (b - a) * share; };
    const real centre = static_cast<real>(size - 1) / 2;
    const real v = static_cast<real>(line % size) - centre;
    for (index_t place = 0; place < size; ++place) {
      const real u = static_cast<real>(place) - centre;
      const bool erased =
          math::abs(u - across.hole) < across.hole_radius && math::abs(v - down.hole) < math::abs(down.hole_radius);
      const sample x = around(u * across.zoom + v * across.skew + across.shift);
      const sample y = around(v * down.zoom + u * down.skew + down.shift);
      for (int c = 0; c < 3; ++c) {
        const auto along = [&](index_t row) {
          return mix(crop[3 * (row * size + x.low) + c], crop[3 * (row * size + x.high) + c], x.share);
        };
        const real value = mix(along(y.low), along(y.high), y.share) * gain + offset;
        images[3 * (size * line + place) + c] = static_cast<T>(erased ? 0 : (value - mean[c]) * (1 / deviation[c]));
      }
    }
  }
};

}  // namespace kernel

/// Stretches each box to `size` x `size` RGB bytes, with Pillow's bilinear filter.
/// A box is clipped to the image; one that is empty then repeats the nearest pixels.
template <Backend B>
void crop(image_view<B> image, std::type_identity_t<vector_view<const crop_request, B>> boxes, index_t size,
          std::uint8_t* crops) {
  B::for_each(boxes.size * size * size, kernel::crop<B>{image, boxes.data, size, crops}, 40);
}

/// Image i = crop rows[i], less ImageNet's mean and over its deviation.
template <class T, Backend B>
void standardise(const std::uint8_t* crops, vector_view<const index_t, B> rows, index_t size, T* images,
                 augmentation jitter = {}) {
  B::for_each(rows.size * size, kernel::standardise<T>{crops, rows.data, size, jitter, images}, 20 * size);
}

}  // namespace LT_TARGET
}  // namespace lt::nn
