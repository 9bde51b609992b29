#pragma once

#include <cstdint>

#include "lt/sample/classes.hpp"
#include "lt/sample/sampler.hpp"

namespace lt {

struct class_balanced_options {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
};

inline namespace LT_TARGET {
namespace kernel {

struct balanced_law {
  static constexpr index_t cost = 2;
  random_key key;
  class_table table;

  template <int W, class Positions>
  LT_HD void operator()(const Positions& at, index_t* rows) const {
    std::uint64_t words[W];
    random_words<W>(key, at, words);
    for (index_t i = 0; i < at.count; ++i) {
      const class_span span = table.spans[choose(words[i], table.classes)];
      rows[i] = table.rows[span.first + choose(words[i], span.count)];
    }
  }
};

}  // namespace kernel

/// Independent draws: a class that has rows, each as likely as any other, and then one of its rows.
template <Backend B = host>
class class_balanced_sampler : public basic_sampler<class_balanced_sampler<B>, B> {
 public:
  template <IntegerRange Labels>
  explicit class_balanced_sampler(const Labels& labels, class_balanced_options options = {})
      : key_{options.seed, options.stream}, index_("class_balanced_sampler", labels) {}

  /// The number of classes that have rows.
  index_t classes() const { return index_.classes(); }

  kernel::balanced_law law() const { return {key_, index_.table()}; }

 private:
  random_key key_;
  class_index<B> index_;
};

template <IntegerRange Labels>
class_balanced_sampler(const Labels&, class_balanced_options = {}) -> class_balanced_sampler<backend_of<const Labels>>;

}  // namespace LT_TARGET
}  // namespace lt
