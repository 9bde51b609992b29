#pragma once

#include <cmath>
#include <numeric>

#include "lt/weak/majority.hpp"

namespace lt::weak {

struct label_model_options {
  /// The classes' shares or counts. Left empty, they are estimated.
  std::vector<double> prior;
  /// Empty, or a class or -1 for each row. Votes on those rows must come from functions that were not trained on them.
  std::span<const label_t> known;
};

inline namespace LT_TARGET {

/// The default label model: it learns from their agreement how far to believe each function.
class label_model {
 public:
  explicit label_model(const vote_matrix& votes, const label_model_options& options = {})
      : prior_(votes.classes(), 1 / static_cast<double>(votes.classes())), accuracies_(votes.functions(), 0.7) {
    require_labels("label_model", votes, options.known);
    if (!options.prior.empty()) {
      require<shape_error>(options.prior.size() == prior_.size(), "label_model: the prior has the wrong size");
      const double total = std::reduce(options.prior.begin(), options.prior.end());
      std::ranges::transform(options.prior, prior_.begin(), [&](double p) { return p / total; });
    }
    for (int round = 0; round < 5; ++round) {
      const soft_labels beliefs = predict(votes);
      for (index_t j = 0; j < votes.functions(); ++j) {
        double right = 1.4;
        double cast = 2;
        for (index_t row = 0; row < votes.rows(); ++row) {
          const label_t vote = votes(row, j);
          if (vote == abstain) continue;
          const label_t truth = options.known.empty() ? abstain : options.known[row];
          right += truth == abstain ? beliefs[row][vote] : static_cast<float>(vote == truth);
          ++cast;
        }
        accuracies_[j] = right / cast;
      }
    }
  }

  /// The probabilities for any votes of the same functions, from the votes alone.
  soft_labels predict(const vote_matrix& votes) const {
    soft_labels result(votes.rows(), votes.classes());
    votes.for_rows(0, votes.rows(), [&](index_t row, std::span<const label_t> cast) {
      if (std::ranges::count(cast, abstain) == votes.functions()) return;
      std::vector<double> odds = prior_;
      for (index_t j = 0; j < votes.functions(); ++j) {
        const double gain = accuracies_[j] / (1 - accuracies_[j]) * static_cast<double>(votes.classes() - 1);
        if (cast[j] != abstain) odds[cast[j]] *= gain;
      }
      const double total = std::reduce(odds.begin(), odds.end());
      std::ranges::transform(odds, result[row].begin(), [&](double x) { return static_cast<float>(x / total); });
    });
    return result;
  }

  /// The classes' shares, given or estimated.
  const std::vector<double>& prior() const { return prior_; }

  /// For each function, the estimated share of its votes that are right.
  const std::vector<double>& accuracies() const { return accuracies_; }

 private:
  std::vector<double> prior_;
  std::vector<double> accuracies_;
};

/// Fits the default label model to `votes` and returns its probabilities for them.
inline soft_labels combine(const vote_matrix& votes, const label_model_options& options = {}) {
  return label_model(votes, options).predict(votes);
}

}  // namespace LT_TARGET
}  // namespace lt::weak
