#pragma once

#include <algorithm>

#include "lt/backend/host/loops.hpp"
#include "lt/core/backend.hpp"

/// The matrix product for the sizes of classifiers and heads. While b fits in the second-level cache, packing costs
/// BLAS more than it gains; this reads both factors where they lie.
namespace lt::inline LT_TARGET::small_gemm {

inline constexpr int tile_rows = 6;
/// Accumulators, one row of b and a value of a must fit in the vector registers: 32 with AVX-512, otherwise 16.
inline constexpr int most_vectors = simd::width<float> == 16 ? 4 : 2;
inline constexpr index_t most_bytes_of_b = index_t{768} * 1024;

template <class R>
struct operands {
  const R* a;
  index_t a_row_step;
  index_t a_depth_step;
  const R* b;
  index_t b_stride;
  index_t depth;
  R* c;
  index_t c_stride;
  index_t rows;
  gemm_options<R> how;
};

/// `tile_rows` x `Vectors` vectors of c, from (`top`, `left`). The last vector has `last` columns.
template <int Vectors, class R>
[[gnu::noinline]] void tile(const operands<R>& in, index_t top, index_t left, index_t last) {
  using batch = simd::batch<R>;
  const auto load = [&](const R* row, int v) __attribute__((always_inline)) {
    const index_t col = left + v * simd::width<R>;
    return v + 1 < Vectors ? simd::lane<R, false>{col}.load(row) : simd::lane<R, true>{col, last}.load(row);
  };
  const index_t live_rows = std::min<index_t>(tile_rows, in.rows - top);
  const R* a[tile_rows];
  batch sums[tile_rows][Vectors];
#pragma GCC unroll 6
  for (int i = 0; i < tile_rows; ++i) {
    a[i] = in.a + (top + std::min<index_t>(i, live_rows - 1)) * in.a_row_step;  // Spare rows repeat the last one.
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[i][v] = in.how.bias != nullptr ? load(in.how.bias, v) : batch(0);
  }
  const R* b = in.b;
  for (index_t k = 0, end = in.depth * in.a_depth_step; k != end; k += in.a_depth_step, b += in.b_stride) {
    batch row[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) row[v] = load(b, v);
#pragma GCC unroll 6
    for (int i = 0; i < tile_rows; ++i) {
      const batch factor(a[i][k]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[i][v] = xsimd::fma(factor, row[v], sums[i][v]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < tile_rows; ++i) {
    if (i >= live_rows) break;
    R* const c = in.c + (top + i) * in.c_stride;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const batch value = in.how.accumulate ? sums[i][v] + load(c, v) : sums[i][v];
      const index_t col = left + v * simd::width<R>;
      if (v + 1 < Vectors || last == simd::width<R>) {
        simd::lane<R, false>{col}.store(c, value);
      } else {
        simd::lane<R, true>{col, last}.store(c, value);
      }
    }
  }
}

template <int Most = most_vectors, class R>
void any_tile(index_t vectors, const operands<R>& in, index_t top, index_t left, index_t last) {
  if (vectors == Most) return tile<Most>(in, top, left, last);
  if constexpr (Most > 1) any_tile<Most - 1>(vectors, in, top, left, last);
}

/// The transpose of b, in the calling thread's scratch memory.
template <class R, class B>
matrix_view<const R, B> transposed(matrix_view<const R, B> b) {
  const index_t stride = divide_up(b.rows, simd::width<R>) * simd::width<R>;
  const matrix_view<R, B> result{host_loops::scratch<R>(b.cols * stride), b.cols, b.rows, stride};
  threads::for_ranges(b.cols, b.rows * b.cols, [&](index_t first, index_t last) {
    simd::each_lane<R>(0, b.rows, [&](auto lane) {
      const auto source = [&](int i) { return b[std::min(lane.col + i, b.rows - 1)]; };
      for (index_t k = first; k < last; ++k)
        lane.store(result[k], simd::generate<R>([&](int i) { return source(i)[k]; }));
    });
  });
  return result;
}

template <class R, class B>
bool suits(matrix_view<const R, B> b) {
  return b.rows * b.cols * index_t{sizeof(R)} <= most_bytes_of_b;
}

template <class R, class B>
void run(matrix_view<const R, B> a, matrix_view<const R, B> b, matrix_view<R, B> c, gemm_options<R> how) {
  if (how.transpose_b) b = transposed(b);
  const operands<R> in{a.data,
                       how.transpose_a ? 1 : a.stride,
                       how.transpose_a ? a.stride : 1,
                       b.data,
                       b.stride,
                       b.rows,
                       c.data,
                       c.stride,
                       c.rows,
                       how};
  const index_t vectors = divide_up(c.cols, simd::width<R>);
  const index_t panels = divide_up(vectors, most_vectors);
  threads::for_ranges(divide_up(c.rows, tile_rows), c.rows * vectors * b.rows, [&](index_t first, index_t last) {
    constexpr index_t block = 32;  // Tiles whose rows of a stay in cache while the panels of b pass.
    for (index_t start = first; start < last; start += block) {
      for (index_t panel = 0; panel < panels; ++panel) {
        const index_t from = vectors * panel / panels;
        const index_t to = vectors * (panel + 1) / panels;
        const index_t last_cols = std::min(simd::width<R>, c.cols - (to - 1) * simd::width<R>);
        for (index_t i = start; i < std::min(last, start + block); ++i) {
          any_tile(to - from, in, i * tile_rows, from * simd::width<R>, last_cols);
        }
      }
    }
  });
}

}  // namespace lt::inline LT_TARGET::small_gemm
