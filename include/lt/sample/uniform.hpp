#pragma once

#include <cstdint>

#include "lt/sample/permutation.hpp"
#include "lt/sample/sampler.hpp"

namespace lt {

struct uniform_options {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  bool replacement = false;  ///< Independent draws in place of epochs.
};

inline namespace LT_TARGET {
namespace kernel {

struct uniform_law {
  static constexpr index_t cost = 4;
  random_key key;
  feistel_grid grid;
  bool replacement = false;

  template <int W, class Positions>
  LT_HD void operator()(const Positions& at, index_t* rows) const {
    if (replacement) {
      std::uint64_t words[W];
      random_words<W>(key, at, words);
      for (index_t i = 0; i < at.count; ++i) rows[i] = static_cast<index_t>(choose(words[i], grid.size));
      return;
    }
    shuffled_places<W> places;
    for (index_t i = 0; i < at.count;) {
      const std::uint64_t epoch = at[i] / grid.size;
      const std::uint64_t start = epoch * grid.size;
      const std::uint64_t order = random_word(key, epoch);
      for (; i < at.count && at[i] - start < grid.size; ++i) places.set(i, at[i] - start, grid, order);
    }
    places.shuffle(at.count, grid.rounds());
    for (index_t i = 0; i < at.count; ++i) rows[i] = static_cast<index_t>(places[i]);
  }
};

}  // namespace kernel

/// Every row once an epoch, in a new order each epoch; or independent draws, with `replacement`. Stores nothing.
template <Backend B = host>
class uniform_sampler : public basic_sampler<uniform_sampler<B>, B> {
 public:
  explicit uniform_sampler(index_t rows, uniform_options options = {}) {
    require(rows > 0 && rows <= kernel::max_permuted, "uniform_sampler: there are ", rows, " rows, not 1 to 2^47");
    law_ = {{options.seed, options.stream}, kernel::feistel_grid(rows), options.replacement};
  }

  kernel::uniform_law law() const { return law_; }

 private:
  kernel::uniform_law law_;
};

}  // namespace LT_TARGET
}  // namespace lt
