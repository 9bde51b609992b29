#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include "lt/backend/cuda/loops.hpp"
#include "lt/backend/cuda/patches.hpp"
#include "lt/backend/cuda/tile_product.hpp"
#include "lt/backend/cuda/vector.hpp"
#include "lt/core/convolution.hpp"

namespace lt::gpu {

/// The epilogue of the forward pass and of the data gradient: a row of the product is a pixel's channels.
template <class T>
struct write_pixels {
  T* images;
  int cols;
  lattice places;
  const float* bias;  ///< Null, or padded to whole chunks,
  const T* addend;    ///< and likewise each pixel of this.
  bool relu;

  struct prepared {
    index_t pixel;
    pack<float> bias;
    aligned_values<T, 4> addend;
  };

  __device__ LT_INLINE prepared prepare(int, int row, int col) const {
    prepared p{places[row].pixel, bias != nullptr ? load_pack(bias + col) : pack<float>(0), {}};
    if (addend != nullptr)
      p.addend = ptx::load_vector<aligned_values<T, 4>>(addend + p.pixel * whole_chunks(cols) + col);
    return p;
  }

  __device__ LT_INLINE void finish(const prepared& p, lane<float> place, pack<float> sums) const {
    const pack<float> value = sums + p.bias + to_pack<float>(p.addend);
    place.store(images + p.pixel * cols, relu ? math::relu(value) : value);
  }
};

/// The epilogue of the weight gradient: each split has a whole gradient of its own, without the padding channels.
struct write_weights {
  float* gradients;
  int cols;
  int channels;
  divisor padded_channels;
  index_t split_size;

  __device__ LT_INLINE float* prepare(int split, int row, int) const {
    const auto tap = padded_channels.divide(row);
    const index_t weight_row = index_t{tap.quotient} * channels + tap.remainder;
    return tap.remainder < channels ? gradients + split * split_size + weight_row * cols : nullptr;
  }

  __device__ LT_INLINE static void finish(float* row, lane<float> place, pack<float> sums) {
    if (row != nullptr) place.store(row, sums);
  }
};

template <class R>
struct keep_sum {
  R* to;
  LT_HD void operator()(index_t col, array<R, 1> sum) const { to[col] = sum[0]; }
};

/// Copies rows to where each is padded to whole chunks.
template <class T>
struct pad_rows {
  const T* from;
  T* to;
  index_t cols;
  __device__ void operator()(index_t row, lane<float> place) const {
    place.store(to + row * whole_chunks(cols), place.load(from + row * cols));
  }
};

/// Along one axis, an input pixel meets only the taps of one remainder modulo the stride: its phase. The data gradient
/// is a convolution of stride 1 for each pair of phases, over those taps in reverse, so it multiplies no zeros.
struct phase {
  conv_shape shape;
  index_t remainder;

  LT_HD index_t taps() const { return divide_up(shape.kernel - remainder, shape.stride); }

  /// The taps of all phases with a smaller remainder.
  LT_HD index_t taps_before() const {
    const index_t longer = shape.kernel % shape.stride;
    return remainder * (shape.kernel / shape.stride) + (remainder < longer ? remainder : longer);
  }

  /// The input pixels of this phase.
  axis_points pixels(index_t extent) const {
    const index_t first = (remainder + shape.stride - shape.padding() % shape.stride) % shape.stride;
    return {first, shape.stride, divide_up(extent - first, shape.stride)};
  }

  /// For each of them, the first output pixel that it reaches.
  axis_points windows(index_t extent) const {
    const axis_points in = pixels(extent);
    return {(in.first + shape.padding() - remainder) / shape.stride - (taps() - 1), 1, in.count};
  }
};

/// Where the taps of a pair of phases start in the weights of the data gradient.
LT_HD inline index_t first_tap(phase y, phase x) {
  return y.taps_before() * y.shape.kernel + y.taps() * x.taps_before();
}

/// Rounds one chunk of channels of one tap and filter into both layouts.
template <class T>
struct pack_weights {
  conv_shape shape;
  const float* weights;
  T* forward;   ///< Taps x channels x filters.
  T* backward;  ///< Null, or taps (by phase, reversed) x filters x channels.

  __device__ void operator()(index_t i) const {
    const index_t channels = whole_chunks(shape.input.channels);
    const index_t filters = whole_chunks(shape.filters);
    const index_t filter = i % shape.filters;
    const index_t tap = i / shape.filters * chunk / channels;
    const index_t first = i / shape.filters * chunk % channels;
    aligned_values<T, chunk> values;
    LT_UNROLL
    for (int c = 0; c < chunk; ++c) {
      const index_t row = tap * shape.input.channels + first + c;
      values.items[c] = T(first + c < shape.input.channels ? weights[row * shape.filters + filter] : 0.0F);
    }
    LT_UNROLL
    for (int c = 0; c < chunk; ++c) forward[(tap * channels + first + c) * filters + filter] = values.items[c];
    if (backward == nullptr) return;
    const phase y{shape, tap / shape.kernel % shape.stride};
    const phase x{shape, tap % shape.kernel % shape.stride};
    const index_t within = tap / shape.kernel / shape.stride * x.taps() + tap % shape.kernel / shape.stride;
    const index_t place = first_tap(y, x) + y.taps() * x.taps() - 1 - within;
    ptx::store_vector(backward + (place * filters + filter) * channels + first, values);
  }
};

/// An lt::Convolution as an implicit matrix product on the tensor cores, the same to the bit on every run. A tensor
/// whose channels are no multiple of 8, or whose address is no multiple of 16, is first copied to one that is.
template <std::same_as<bf16> T>
class convolution {
 public:
  /// @throws lt::shape_error if a size is not positive, or there are over 2^30 pixels or values in a patch.
  convolution(conv_shape shape, conv_options options)
      : shape_(checked(shape)),
        options_(options),
        forward_weights_(taps() * channels() * filters()),
        backward_weights_(options.backward_data ? taps() * channels() * filters() : 0),
        bias_(options.bias ? filters() : 0) {}

  void set_weights(const float* weights, const float* bias) {
    gpu::for_each(taps() * channels() / chunk * shape_.filters,
                  pack_weights<T>{shape_, weights, forward_weights_.get(),
                                  options_.backward_data ? backward_weights_.get() : nullptr});
    if (options_.bias) gpu::map<float>(1, shape_.filters, pad_rows<real_t<T>>{bias, bias_.get(), shape_.filters});
  }

  void forward(const T* x, const T* residual, T* y) {
    const image_shape output = shape_.output();
    const write_pixels<T> out{y,
                              static_cast<int>(shape_.filters),
                              lattice::of(output, {0, 1, output.height}, {0, 1, output.width}),
                              options_.bias ? bias_.get() : nullptr,
                              options_.residual ? padded(residual, output, padded_output_) : nullptr,
                              options_.relu};
    convolve(input_patches(x), forward_weights_.get(), filters(), out);
  }

  void backward_data(const T* dy, T* dx) {
    require(options_.backward_data, "convolution: backward_data was not among its options");
    const image_shape input = shape_.input;
    const T* const source = padded(dy, shape_.output(), padded_output_);
    const T* const old = options_.accumulate ? padded(dx, input, padded_input_) : nullptr;
    for (index_t i = 0; i < shape_.stride * shape_.stride; ++i) {
      const phase y{shape_, i / shape_.stride};
      const phase x{shape_, i % shape_.stride};
      if (options_.accumulate && y.taps() * x.taps() == 0) continue;
      const lattice windows = lattice::of(shape_.output(), y.windows(input.height), x.windows(input.width));
      const lattice pixels = lattice::of(input, y.pixels(input.height), x.pixels(input.width));
      convolve(patch_matrix::of(source, filters(), windows, y.taps(), x.taps()),
               backward_weights_.get() + first_tap(y, x) * filters() * channels(), channels(),
               {dx, static_cast<int>(input.channels), pixels, nullptr, old, false});
    }
  }

  /// The pixels are split among enough blocks to fill a GPU, whose results are then added in order.
  void backward_weights(const T* x, const T* dy, float* gradient) {
    constexpr index_t wanted_blocks = 512;
    constexpr index_t fewest_steps = 8;
    const patch_matrix a = input_patches(x);
    const dense_matrix b{padded(dy, shape_.output(), padded_output_), a.corners.points, static_cast<int>(filters())};
    const index_t size = shape_.patch() * shape_.filters;
    const index_t tiles = divide_up(a.cols, tile_rows) * divide_up(b.cols, tile_cols(b.cols));
    const index_t steps = divide_up(b.rows, tile_depth);
    const index_t most = std::min({wanted_blocks / tiles, steps / fewest_steps, workspace_bytes / 4 / size});
    const index_t split_steps = divide_up(steps, std::max<index_t>(most, 1));
    const index_t splits = divide_up(steps, split_steps);
    float* const parts = splits > 1 ? static_cast<float*>(workspace()) : gradient;
    multiply_tiles<true>(a, b, splits, split_steps,
                         write_weights{parts, static_cast<int>(shape_.filters), static_cast<int>(shape_.input.channels),
                                       a.channels, size});
    if (splits > 1)
      short_column_sums<float>(splits, size, stored_terms<float, 1>{parts, size}, keep_sum<real_t<T>>{gradient});
  }

 private:
  static conv_shape checked(conv_shape s) {
    const image_shape in = s.input;
    const bool positive = std::min({in.batch, in.height, in.width, in.channels, s.filters, s.kernel, s.stride}) > 0;
    require<shape_error>(
        positive && std::max({in.pixels(), s.output().pixels(),
                              s.kernel * s.kernel * whole_chunks(std::max(in.channels, s.filters))}) <= max_extent,
        "convolution: cannot apply ", s.filters, " filters of size ", s.kernel, " and stride ", s.stride, " to ",
        in.batch, " x ", in.height, " x ", in.width, " x ", in.channels,
        "; sizes must be positive, with at most 2^30 pixels");
    return s;
  }

  index_t taps() const { return shape_.kernel * shape_.kernel; }
  index_t channels() const { return whole_chunks(shape_.input.channels); }
  index_t filters() const { return whole_chunks(shape_.filters); }

  /// `images` in whole, aligned chunks. The padding of `spare` is never written, and so stays zero.
  static const T* padded(const T* images, image_shape shape, vector<T>& spare) {
    if (shape.channels % chunk == 0 && reinterpret_cast<std::uintptr_t>(images) % (chunk * sizeof(T)) == 0)
      return images;
    if (spare.empty()) spare = vector<T>(shape.pixels() * whole_chunks(shape.channels));
    gpu::map<float>(shape.pixels(), shape.channels, pad_rows<T>{images, spare.get(), shape.channels});
    return spare.get();
  }

  patch_matrix input_patches(const T* x) {
    const image_shape output = shape_.output();
    const lattice corners = lattice::of(shape_.input, {-shape_.padding(), shape_.stride, output.height},
                                        {-shape_.padding(), shape_.stride, output.width});
    return patch_matrix::of(padded(x, shape_.input, padded_input_), channels(), corners, shape_.kernel, shape_.kernel);
  }

  static void convolve(const patch_matrix& patches, const T* weights, index_t cols, const write_pixels<T>& out) {
    multiply_tiles<false>(patches, {weights, patches.cols, static_cast<int>(cols)}, 1,
                          divide_up(patches.cols, tile_depth), out);
  }

  conv_shape shape_;
  conv_options options_;
  vector<T> forward_weights_;
  vector<T> backward_weights_;
  vector<real_t<T>> bias_;
  vector<T> padded_input_;
  vector<T> padded_output_;
};

}  // namespace lt::gpu
