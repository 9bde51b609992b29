#pragma once

#include <cstdint>

#include "lt/sample/classes.hpp"
#include "lt/sample/permutation.hpp"
#include "lt/sample/sampler.hpp"

namespace lt {

struct m_per_class_options {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  index_t m = 1;          ///< Rows a visit to a class.
  index_t min_count = 1;  ///< Classes with fewer rows are left out.
};

inline namespace LT_TARGET {
namespace kernel {

/// A class's draws are passes over its rows. A visit that straddles two passes must not meet a row twice, so a pass
/// reshuffles only the places between its straddling visits. All places are reshuffled every m passes, where a pass
/// and a visit end together.
struct m_per_class_law {
  static constexpr index_t cost = 32;
  random_key class_key, pass_key, row_key;
  class_table table;
  feistel_grid classes;
  std::uint64_t m;

  template <int W, class Positions>
  LT_HD void operator()(const Positions& at, index_t* rows) const {
    shuffled_places<W> order, inner, outer;
    for (index_t i = 0; i < at.count; ++i) {
      const std::uint64_t visit = at[i] / m;
      order.set(i, visit % classes.size, classes, random_word(class_key, visit / classes.size));
    }
    order.shuffle(at.count, classes.rounds());
    std::uint64_t offset[W], keys[W];
    for (index_t i = 0; i < at.count; ++i) {
      const std::uint64_t n = table.spans[order[i]].count;
      const std::uint64_t drawn = at[i] / m / classes.size * m + at[i] % m;
      const std::uint64_t pass = drawn / n, place = drawn % n;
      const std::uint64_t head = (m - pass * n % m) % m, tail = (pass + 1) * n % m;
      const bool between = place >= head && place + tail < n;
      offset[i] = between ? head : place;
      inner.set(i, place - offset[i], feistel_grid(between ? n - head - tail : 1),
                random_word(pass_key, pass * classes.size + order[i]));
      keys[i] = random_word(row_key, pass / m * classes.size + order[i]);
    }
    inner.shuffle(at.count, 12);
    for (index_t i = 0; i < at.count; ++i) {
      outer.set(i, offset[i] + inner[i], feistel_grid(table.spans[order[i]].count), keys[i]);
    }
    outer.shuffle(at.count, 12);
    for (index_t i = 0; i < at.count; ++i) rows[i] = table.rows[table.spans[order[i]].first + outer[i]];
  }
};

}  // namespace kernel

/// Class-aware sampling: visits the classes in reshuffled cycles, and takes `m` rows a visit from reshuffled passes
/// over the class. A visit repeats no row unless the class has fewer than `m`.
template <Backend B = host>
class m_per_class_sampler : public basic_sampler<m_per_class_sampler<B>, B> {
 public:
  template <IntegerRange Labels>
  explicit m_per_class_sampler(const Labels& labels, m_per_class_options options = {})
      : index_("m_per_class_sampler", labels, options.min_count) {
    require(options.m > 0, "m_per_class_sampler: m is ", options.m, ", and must be at least 1");
    const random_key key{options.seed, options.stream};
    law_ = {split(key, 0),
            split(key, 1),
            split(key, 2),
            {},
            kernel::feistel_grid(classes()),
            static_cast<std::uint64_t>(options.m)};
  }

  /// The number of classes that take part. Each consecutive `m * classes()` draws hold `m` rows of each.
  index_t classes() const { return index_.classes(); }

  kernel::m_per_class_law law() const {
    auto law = law_;
    law.table = index_.table();
    return law;
  }

 private:
  class_index<B> index_;
  kernel::m_per_class_law law_{};
};

template <IntegerRange Labels>
m_per_class_sampler(const Labels&, m_per_class_options = {}) -> m_per_class_sampler<backend_of<const Labels>>;

}  // namespace LT_TARGET
}  // namespace lt
