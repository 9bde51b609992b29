#pragma once

// The only header that knows xsimd, from version 8 on. nvcc cannot instantiate a __host__ __device__ formula on an
// xsimd batch, so it must never see this file.

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "lt/core/bf16.hpp"
#include "lt/core/lane.hpp"
#include "lt/core/math.hpp"

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__) && defined(__AVX512DQ__)
#define LT_AVX512 1
#endif

namespace lt::math::inline LT_TARGET {

template <class R, class Arch>
struct ops<xsimd::batch<R, Arch>> {
  using batch = xsimd::batch<R, Arch>;
  LT_INLINE static batch exp(batch x) { return xsimd::exp(x); }
  LT_INLINE static batch log(batch x) { return xsimd::log(x); }
  LT_INLINE static batch tanh(batch x) { return xsimd::tanh(x); }
  LT_INLINE static batch sqrt(batch x) { return xsimd::sqrt(x); }
  LT_INLINE static batch abs(batch x) { return xsimd::abs(x); }
  LT_INLINE static batch max(batch a, batch b) { return xsimd::max(a, b); }
  LT_INLINE static batch min(batch a, batch b) { return xsimd::min(a, b); }
  LT_INLINE static batch select(xsimd::batch_bool<R, Arch> mask, batch a, batch b) { return xsimd::select(mask, a, b); }
};

}  // namespace lt::math::inline LT_TARGET

namespace lt::inline LT_TARGET::simd {

template <class R>
using batch = xsimd::batch<R>;

template <class R>
inline constexpr index_t width = batch<R>::size;

/// The batch whose element i is `f(i)`.
template <class R, class F>
LT_INLINE batch<R> generate(F f) {
  alignas(64) R values[width<R>];
  for (int i = 0; i < width<R>; ++i) values[i] = f(i);
  return batch<R>::load_aligned(values);
}

template <class R>
LT_INLINE batch<R> iota() {
  return generate<R>([](int i) { return static_cast<R>(i); });
}

template <class R>
LT_INLINE R reduce_add(batch<R> v) {
#if XSIMD_VERSION_MAJOR >= 9
  return xsimd::reduce_add(v);
#else
  return xsimd::hadd(v);
#endif
}

template <class R>
LT_INLINE R reduce_max(batch<R> v) {
#if XSIMD_VERSION_MAJOR >= 10
  return xsimd::reduce_max(v);
#else
  R best = v.get(0);
  for (int i = 1; i < width<R>; ++i) best = math::max(v.get(i), best);
  return best;
#endif
}

/// One vector of columns; see lt::scalar_lane. A `Partial` lane ends a row, and touches no memory past `count` values.
template <class R, bool Partial>
struct lane {
  using value = batch<R>;
  index_t col;
  index_t count = width<R>;

  template <class T>
  LT_INLINE value load(const T* row) const {
    const T* from = row + col;
    if constexpr (std::is_same_v<T, R> && !Partial) return value::load_unaligned(from);
#ifdef LT_AVX512
    if constexpr (std::is_same_v<T, float> && std::is_same_v<R, float>) return _mm512_maskz_loadu_ps(live(), from);
    if constexpr (std::is_same_v<T, double> && std::is_same_v<R, double>) return _mm512_maskz_loadu_pd(live(), from);
    if constexpr (std::is_same_v<T, bf16> && std::is_same_v<R, float>) {
      const __m512i words = _mm512_maskz_cvtepu16_epi32(live(), _mm256_maskz_loadu_epi16(live(), from));
      return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(live(), words, 16));
    }
#endif
    return generate<R>([&](int i) { return !Partial || i < count ? scalar_lane<R>{i}.load(from) : R(0); });
  }

  template <class T>
  LT_INLINE void store(T* row, value v) const {
    T* to = row + col;
    if constexpr (std::is_same_v<T, R> && !Partial) return v.store_unaligned(to);
#ifdef LT_AVX512
    if constexpr (std::is_same_v<T, float> && std::is_same_v<R, float>) return _mm512_mask_storeu_ps(to, live(), v);
    if constexpr (std::is_same_v<T, double> && std::is_same_v<R, double>) return _mm512_mask_storeu_pd(to, live(), v);
#ifdef __AVX512BF16__
    if constexpr (std::is_same_v<T, bf16> && std::is_same_v<R, float>) {
      return _mm256_mask_storeu_epi16(to, live(), reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(v)));
    }
#endif
#endif
    alignas(64) R values[width<R>];
    v.store_aligned(values);
    for (index_t i = 0; i < (Partial ? count : width<R>); ++i) scalar_lane<R>{i}.store(to, values[i]);
  }

  LT_INLINE auto is(index_t column) const { return iota<R>() == value(static_cast<R>(column - col)); }

  LT_INLINE auto bit(const std::uint32_t* words) const {
    const std::uint32_t bits = words[col / 32] >> (col % 32);
    return generate<R>([&](int i) { return static_cast<R>(static_cast<int>((bits >> i) & 1U)); }) != value(0);
  }

  /// This lane's vector of a team's spare row.
  LT_INLINE value& at(value* spare) const { return spare[static_cast<std::size_t>(col) / width<R>]; }

  /// `v` in the columns that the row has, and `fill` past its end.
  LT_INLINE value within_row(value v, R fill) const {
    if constexpr (Partial) return xsimd::select(iota<R>() < value(static_cast<R>(count)), v, value(fill));
    return v;
  }

#ifdef LT_AVX512
  LT_INLINE auto live() const {
    return static_cast<std::conditional_t<width<R> == 16, __mmask16, __mmask8>>(Partial ? (1U << count) - 1 : ~0U);
  }
#endif
};

/// Calls `f(lane)` over the columns from `first`, a multiple of 32, to before `last`.
template <class R, class F>
LT_INLINE void each_lane(index_t first, index_t last, F&& f) {
  index_t col = first;
  for (; col + width<R> <= last; col += width<R>) f(lane<R, false>{col});
  if (col < last) f(lane<R, true>{col, last - col});
}

/// One thread with vector lanes; see lt::scalar_team.
template <class R>
struct team {
  using real = R;
  index_t cols;

  LT_INLINE bool leader() const { return true; }

  /// One of three rows of the calling thread, in which a formula may keep values between its passes.
  LT_INLINE batch<R>* spare(int slot) const {
    thread_local std::vector<batch<R>> rows;
    const auto length = static_cast<std::size_t>(divide_up(cols, width<R>));
    if (rows.size() < 3 * length) rows.resize(3 * length);
    return rows.data() + slot * length;
  }

  template <class F>
  LT_INLINE void each(F f) const {
    each_lane<R>(0, cols, f);
  }

  template <class F>
  LT_INLINE auto sums(F f) const {
    return reduce(f, R(0), [](batch<R> a, batch<R> b) { return a + b; }, [](batch<R> v) { return reduce_add<R>(v); });
  }

  template <class F>
  LT_INLINE auto maxima(F f) const {
    return reduce(
        f, -math::infinity<R>, [](batch<R> a, batch<R> b) { return math::max(a, b); },
        [](batch<R> v) { return reduce_max<R>(v); });
  }

  template <class F, class Combine, class Collapse>
  LT_INLINE auto reduce(F f, R identity, Combine combine, Collapse collapse) const {
    using terms = decltype(f(lane<R, false>{}));
    terms partial;
    for (int k = 0; k < terms::size; ++k) partial[k] = batch<R>(identity);
    each([&](auto place) {
      const terms next = f(place);
      for (int k = 0; k < terms::size; ++k) partial[k] = combine(place.within_row(next[k], identity), partial[k]);
    });
    array<R, terms::size> result;
    for (int k = 0; k < terms::size; ++k) result[k] = collapse(partial[k]);
    return result;
  }
};

}  // namespace lt::inline LT_TARGET::simd
