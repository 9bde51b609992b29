#pragma once

// The form that the default label model takes: a row's logits are a bias plus one table row for each of its tokens.

#include <vector>

#include "lt/backend/host/allocator.hpp"
#include "lt/backend/host/lanes.hpp"
#include "lt/core/math.hpp"
#include "lt/weak/model/ballots.hpp"

namespace lt::weak::inline LT_TARGET::detail {

using floats = std::vector<float, aligned_allocator<float>>;

/// The logit of a class that is ruled out. Unlike -inf it survives a product with 0.
inline constexpr float impossible = -1e30F;

/// What is expected of a function before its votes are seen: this share of them is right.
inline constexpr double usual_accuracy = 0.75;

/// The logit that one vote adds to its class, if it is right with `accuracy` and its errors are spread evenly.
inline double vote_weight(double accuracy, index_t classes) {
  return std::log(accuracy / (1 - accuracy) * static_cast<double>(classes - 1));
}

inline double logit(double p) { return std::log(p / (1 - p)); }
inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

inline std::vector<double> normalised(std::vector<double> values) {
  const double total = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= total;
  return values;
}

/// The length of a table's rows, which are padded to whole lanes.
inline index_t pitch_of(index_t classes) {
  index_t width = 1;
  simd::each_lane<float>(0, 64, [&]<class Lane>(Lane) { width = sizeof(typename Lane::value) / sizeof(float); });
  return divide_up(classes, width) * width;
}

/// Calls `f(lane)` over a table's row.
template <class F>
LT_INLINE void each_class(index_t pitch, F f) {
  simd::each_lane<float>(0, pitch, f);
}

/// Replaces logits by `scale` times their softmax, and returns the largest and the sum of exp(logit - largest).
LT_INLINE array<float, 2> softmax(float* logits, index_t pitch, float scale = 1) {
  const simd::team<float> team{pitch};
  const float top = row_max(team, [&](auto lane) { return lane.load(logits); });
  const float total = row_sum(team, [&]<class Lane>(Lane lane) {
    using value = typename Lane::value;
    const value exponent = (lane.load(logits) - top) * 1.44269504F;
    // Sums and products of numbers near the smallest float are slow.
    const value odds = math::select(exponent > value(-80), math::exp2(math::max(exponent, value(-80))), value(0));
    lane.store(logits, odds);
    return odds;
  });
  const float factor = scale / total;
  each_class(pitch, [&](auto lane) { lane.store(logits, lane.load(logits) * factor); });
  return {{top, total}};
}

/// Rows of one number a class, or of `levels` such runs one after the other.
struct class_table {
  index_t pitch = 0;
  index_t width = 0;
  floats values;

  class_table() = default;
  class_table(index_t rows, index_t classes, index_t levels = 1)
      : pitch(pitch_of(classes)), width(levels * pitch), values(rows * width) {}
  float* operator[](index_t row) { return values.data() + row * width; }
  const float* operator[](index_t row) const { return values.data() + row * width; }
};

LT_INLINE void add_to(float* to, const float* from, index_t length, float factor = 1) {
  each_class(length, [&](auto lane) { lane.store(to, lane.load(to) + lane.load(from) * factor); });
}

/// Logits for every class at every level of difficulty.
struct evidence {
  index_t classes;
  index_t levels;
  class_table table;
  floats bias;

  evidence(index_t tokens, index_t class_count, index_t level_count = 1)
      : classes(class_count), levels(level_count), table(tokens, classes, levels), bias(table.width, impossible) {
    for (index_t y = 0; y < classes; ++y) set(bias.data(), y, 0);
  }

  /// Sets class `y` at every level of the bias or of a row of the table.
  void set(float* row, index_t y, double value) const {
    for (index_t at = y; at < table.width; at += table.pitch) row[at] = static_cast<float>(value);
  }

  void set_prior(std::span<const double> of_classes, std::span<const double> of_levels) {
    for (index_t level = 0; level < levels; ++level) {
      std::ranges::transform(of_classes, &bias[level * table.pitch], [&](double p) {
        return p > 0 ? static_cast<float>(std::log(p * of_levels[level])) : impossible;
      });
    }
  }

  void add(float* row, index_t y, double value) const {
    for (index_t at = y; at < table.width; at += table.pitch) row[at] += static_cast<float>(value);
  }

  LT_INLINE void logits(std::span<const token_id> tokens, float* out) const {
    each_class(table.width, [&](auto lane) {
      auto sum = lane.load(bias.data());
      for (const token_id t : tokens) sum += lane.load(table[t]);
      lane.store(out, sum);
    });
  }

  /// Turns a row's logits into the probabilities of the classes, at its start.
  LT_INLINE void to_probabilities(float* row) const {
    softmax(row, table.width);
    for (index_t level = 1; level < levels; ++level) add_to(row, row + level * table.pitch, table.pitch);
  }
};

/// The expectation step: how many rows of each class have each token, as a model believes or as is known.
class tally {
 public:
  /// Rows are summed in parts that depend on the sizes alone, so the result is the same for any number of threads.
  tally(const ballots& rows, index_t tokens, const evidence& model)
      : rows_(rows),
        tokens_(tokens),
        parts_(std::clamp<index_t>(rows.votes() / (8 * tokens + 8192), 1, 16)),
        folded_(model.levels > 1 ? tokens + 2 : 0, model.classes) {
    for (class_table& part : parts_) part = class_table(tokens + 2, model.classes, model.levels);
  }

  /// Counts afresh, and returns the logarithm of the likelihood.
  double count(const evidence& model) {
    const index_t parts = std::ssize(parts_);
    std::vector<double> likelihoods(parts);
    threads::for_ranges(parts, parts * threads::grain, [&](index_t first, index_t last) {
      for (index_t part = first; part < last; ++part) {
        likelihoods[part] = count(model, rows_.size() * part / parts, rows_.size() * (part + 1) / parts, parts_[part]);
      }
    });
    class_table& total = parts_[0];
    for (index_t part = 1; part < parts; ++part) add_to(total[0], parts_[part][0], std::ssize(total.values));
    std::ranges::fill(folded_.values, 0.0F);
    for (index_t t = 0; t < tokens_ + 2 && model.levels > 1; ++t) {
      for (index_t at = 0; at < total.width; at += total.pitch) add_to(folded_[t], total[t] + at, total.pitch);
    }
    return std::accumulate(likelihoods.begin(), likelihoods.end(), 0.0);
  }

  /// For each token, then for the rows whose label is unknown, then for the others.
  const class_table& by_level() const { return parts_[0]; }
  const class_table& by_class() const { return folded_.values.empty() ? parts_[0] : folded_; }

  const float* operator[](index_t t) const { return by_class()[t]; }
  const float* unknown_rows() const { return by_class()[tokens_]; }
  const float* known_rows() const { return by_class()[tokens_ + 1]; }
  double rows_of_class(index_t y) const { return unknown_rows()[y] + known_rows()[y]; }
  double rows_at_level(index_t level) const {
    const index_t pitch = by_level().pitch;
    const auto sum = [&](const float* row) { return std::reduce(row + level * pitch, row + (level + 1) * pitch, 0.0); };
    return sum(by_level()[tokens_]) + sum(by_level()[tokens_ + 1]);
  }

 private:
  [[gnu::flatten]] double count(const evidence& model, index_t first, index_t last, class_table& counts) const {
    std::ranges::fill(counts.values, 0.0F);
    floats storage(counts.width);
    float* const belief = storage.data();
    double likelihood = 0;
    for (index_t i = first; i < last; ++i) {
      const auto row = rows_[i];
      model.logits(row.tokens, belief);
      for (index_t at = 0; at < counts.width && row.known != abstain; at += counts.pitch) {
        const float kept = belief[at + row.known];
        std::fill_n(belief + at, counts.pitch, 2 * impossible);
        belief[at + row.known] = kept;
      }
      const auto sum = softmax(belief, counts.width, row.weight);
      likelihood += row.weight * (sum[0] + std::log(sum[1]));
      float* const of_kind = counts[tokens_ + (row.known != abstain)];
      each_class(counts.width, [&](auto lane) {
        const auto share = lane.load(belief);
        for (const token_id t : row.tokens) lane.store(counts[t], lane.load(counts[t]) + share);
        lane.store(of_kind, lane.load(of_kind) + share);
      });
    }
    return likelihood;
  }

  const ballots& rows_;
  index_t tokens_;
  std::vector<class_table> parts_;
  class_table folded_;
};

}  // namespace lt::weak::inline LT_TARGET::detail
