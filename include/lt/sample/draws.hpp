#pragma once

#include <cstdint>

#include "lt/core/config.hpp"
#include "lt/core/random.hpp"

/// Asks the host's compiler to vectorise the loop that follows, whose iterations are independent.
#if defined(_OPENMP) && !defined(__CUDACC__)
#define LT_SIMD _Pragma("omp simd")
#else
#define LT_SIMD
#endif

/// A law says which row is drawn at each position of a stream. It is trivially copyable, and has
///
///     static constexpr index_t cost;  // Simple operations a draw.
///     template <int W> LT_HD void operator()(const Positions& at, index_t* rows) const;
///
/// where `at` holds `at.count <= W` rising positions. Each step of a law is a plain loop over them, which a CPU runs in
/// vector registers and which disappears on a GPU, where W is 1.
namespace lt::inline LT_TARGET::kernel {

/// Evenly spaced positions.
struct strided_positions {
  std::uint64_t first = 0;
  std::uint64_t stride = 1;
  index_t count = 0;

  LT_HD std::uint64_t operator[](index_t i) const { return first + static_cast<std::uint64_t>(i) * stride; }
};

/// Any rising positions.
struct listed_positions {
  const std::uint64_t* values;
  index_t count;

  LT_HD std::uint64_t operator[](index_t i) const { return values[i]; }
};

/// Reads `word` as a fraction of 2^64, returns the whole part of `n` times it, and leaves the rest for another choice.
/// A value's probability is within 2^-64 of 1 / n.
LT_HD LT_INLINE std::uint64_t choose(std::uint64_t& word, std::uint64_t n) {
  const auto product = static_cast<__uint128_t>(word) * n;
  word = static_cast<std::uint64_t>(product);
  return static_cast<std::uint64_t>(product >> 64);
}

/// Half `half` of the Philox block at `position`.
LT_HD LT_INLINE std::uint64_t random_word(random_key key, std::uint64_t position, bool half = false) {
  const auto x = philox(key, position);
  return half ? x[2] | std::uint64_t{x[3]} << 32 : x[0] | std::uint64_t{x[1]} << 32;
}

/// 64 random bits for each position: position p gets half p % 2 of Philox block p / 2.
template <int W, class Positions>
LT_HD void random_words(random_key key, const Positions& at, std::uint64_t* words) {
  for (index_t i = 0; i < at.count; ++i) words[i] = random_word(key, at[i] / 2, at[i] % 2 != 0);
}

template <class Law, int W>
struct draw_rows {
  Law law;
  strided_positions at;
  index_t* rows;

  LT_HD void operator()(index_t block) const {
    const index_t first = block * W;
    const index_t left = at.count - first;
    law.template operator()<W>(strided_positions{at[first], at.stride, left < W ? left : W}, rows + first);
  }
};

}  // namespace lt::inline LT_TARGET::kernel
