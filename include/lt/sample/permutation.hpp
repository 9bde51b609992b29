#pragma once

#include <cstdint>

#include "lt/core/config.hpp"
#include "lt/sample/draws.hpp"

namespace lt::inline LT_TARGET::kernel {

/// The most values that a keyed permutation can shuffle.
inline constexpr index_t max_permuted = index_t{1} << 47;

/// The places [0, size) as a grid of `2^shift` columns, about square, for a Feistel network to work on.
struct feistel_grid {
  std::uint64_t size = 1;
  std::uint32_t shift = 0;

  feistel_grid() = default;
  LT_HD explicit feistel_grid(std::uint64_t places) : size(places) {
    std::uint32_t bits = 0;
    while (size > std::uint64_t{1} << bits) ++bits;
    shift = bits > 32 ? bits - 16 : bits / 2;
  }

  /// Each round shrinks the dependence between two places by a factor of about `size`.
  LT_HD int rounds() const { return size > 4096 ? 4 : (size > 64 ? 6 : 12); }
};

/// Up to W places, each sent through a keyed permutation of its own.
///
/// A round adds a keyed hash of the column to the row and one of the row to the column. Adding reaches odd
/// permutations, which exclusive or does not. A place that lands past the end of the grid's last row goes round again
/// (cycle walking; Black and Rogaway, 2002).
template <int W>
class shuffled_places {
 public:
  using word = std::uint32_t;

  /// Makes entry `i` the image of `place` under the permutation of `grid` that `key` names.
  LT_HD void set(index_t i, std::uint64_t place, feistel_grid grid, std::uint64_t key) {
    mask_[i] = (word{1} << grid.shift) - 1;
    shift_[i] = grid.shift;
    column_[i] = static_cast<word>(place) & mask_[i];
    row_[i] = static_cast<word>(place >> grid.shift);
    last_column_[i] = static_cast<word>(grid.size - 1) & mask_[i];
    last_row_[i] = static_cast<word>((grid.size - 1) >> grid.shift);
    key_[i] = static_cast<word>(key);
    key_step_[i] = static_cast<word>(key >> 32) | 1U;
  }

  /// Computes the first `count` entries.
  LT_HD void shuffle(index_t count, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      LT_SIMD
      for (index_t i = 0; i < count; ++i) mix(i, round);
    }
    for (index_t i = 0; i < count; ++i) {
      while (row_[i] == last_row_[i] && column_[i] > last_column_[i]) {
        for (int round = 0; round < rounds; ++round) mix(i, round);
      }
    }
  }

  LT_HD std::uint64_t operator[](index_t i) const { return std::uint64_t{row_[i]} << shift_[i] | column_[i]; }

 private:
  /// The finaliser of MurmurHash3.
  LT_HD static word hash(word x) {
    x = (x ^ (x >> 16)) * 0x85ebca6bU;
    x = (x ^ (x >> 13)) * 0xc2b2ae35U;
    return x ^ (x >> 16);
  }

  LT_HD void mix(index_t i, int round) {
    const word key = key_[i] + static_cast<word>(2 * round) * key_step_[i];
    const word rows = last_row_[i] + 1;
    const word sum = row_[i] + ((hash(column_[i] ^ key) >> 16) * rows >> 16);
    row_[i] = sum >= rows ? sum - rows : sum;
    column_[i] = (column_[i] + hash(row_[i] ^ (key + key_step_[i]))) & mask_[i];
  }

  word row_[W], column_[W], last_row_[W], last_column_[W], mask_[W], shift_[W], key_[W], key_step_[W];
};

}  // namespace lt::inline LT_TARGET::kernel
