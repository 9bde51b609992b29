#pragma once

#include <vector>

#include "lt/weak/model/evidence.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// What functions' probabilities say beyond their votes. A vote is a step of one mean margin in a function's
/// log-probabilities, and the model has learned what such a step is worth. The rest of them counts at the same rate, so
/// no function needs to be calibrated.
class nuance {
 public:
  nuance() = default;

  nuance(const roster& who, const evidence& model, const vote_matrix& sample) {
    for (const source& one : who.sources) {
      const double weight = mean_weight(who, one, model) / static_cast<double>(one.functions.size());
      for (const index_t j : one.functions) {
        if (sample.gives_probabilities(j) && weight > 0) add_function(sample, j, weight);
      }
    }
  }

  /// Adds to a row's logits. `scratch` has room for the classes.
  void add(const vote_matrix& votes, index_t row, const evidence& model, float* logits, float* scratch) const {
    for (const function& one : functions_) {
      const auto shares = votes.probabilities(row, one.index);
      if (shares.empty()) continue;
      logarithms(shares, scratch);
      scratch[votes(row, one.index)] -= one.margin;
      for (index_t y = 0; y < model.classes; ++y) model.add(logits, y, one.rate * (scratch[y] - one.usual[y]));
    }
  }

 private:
  struct function {
    index_t index;
    float margin;  ///< Of the voted class over the mean of the others.
    float rate;
    std::vector<float> usual;  ///< The mean of what is left, which would repeat the prior.
  };

  /// A probability of zero is an opinion, not a proof.
  static void logarithms(std::span<const float> shares, float* out) {
    const float least = 0.02F / static_cast<float>(shares.size());
    each_class(std::ssize(shares), [&](auto lane) { lane.store(out, math::log(lane.load(shares.data()) + least)); });
  }

  static double lead(const float* values, index_t classes, label_t vote) {
    return values[vote] -
           (std::reduce(values, values + classes, 0.0) - values[vote]) / static_cast<double>(classes - 1);
  }

  static double mean_weight(const roster& who, const source& one, const evidence& model) {
    double weight = 0;
    for (index_t t = one.first; t < one.last; ++t) {
      weight += who.tokens[t].votes / one.votes * lead(model.table[t], who.classes, who.tokens[t].label);
    }
    return weight;
  }

  void add_function(const vote_matrix& sample, index_t j, double weight) {
    const index_t classes = sample.classes();
    std::vector<float> values(classes);
    std::vector<double> sums(classes);
    std::vector<double> votes(classes);
    double margin = 0;
    for (index_t row = 0; row < sample.rows(); ++row) {
      const label_t vote = sample(row, j);
      if (vote == abstain) continue;
      logarithms(sample.probabilities(row, j), values.data());
      margin += lead(values.data(), classes, vote);
      std::ranges::transform(sums, values, sums.begin(), std::plus{});
      ++votes[vote];
    }
    if (!(margin > 1e-6)) return;
    const double count = std::reduce(votes.begin(), votes.end());
    margin /= count;
    for (index_t y = 0; y < classes; ++y) values[y] = static_cast<float>((sums[y] - margin * votes[y]) / count);
    functions_.push_back({j, static_cast<float>(margin), static_cast<float>(weight / margin), std::move(values)});
  }

  std::vector<function> functions_;
};

}  // namespace lt::weak::inline LT_TARGET::detail
