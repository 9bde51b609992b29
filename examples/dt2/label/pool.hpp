#pragma once

#include <span>
#include <vector>

#include "lt/weak/soft_labels.hpp"

namespace dt2::labelling {

/// A label model for functions that give probabilities: the product of those, each to the power of a weight. Functions
/// that learnt from the same few rows repeat each other, which no model of votes alone can see, so the weights are
/// fitted to known labels. None is negative, and a function that adds nothing gets exactly 0.
class pool {
 public:
  /// `held_out` are votes on rows that the functions did not learn from, and `labels` the truth there; there may be
  /// none. `trust` are the weights to start from, and `counts` the classes' counts in the functions' training rows.
  pool(const lt::weak::vote_matrix& held_out, std::span<const lt::label_t> labels, std::span<const double> trust,
       const std::vector<double>& counts);

  /// The functions with a positive weight, and those weights.
  const std::vector<lt::index_t>& kept() const { return kept_; }
  const std::vector<double>& weights() const { return weights_; }

  /// The probabilities where classes are as common as in `counts`. `votes` are those of the kept functions.
  lt::weak::soft_labels predict(const lt::weak::vote_matrix& votes) const;

 private:
  std::vector<lt::index_t> kept_;
  std::vector<double> weights_;
  std::vector<float> bias_;
};

/// Multiplies each row of probabilities by `factors`, and scales it to sum to 1. A row of zeros becomes `fallback`.
void reweigh(lt::weak::soft_labels& probabilities, std::span<const double> factors, std::span<const double> fallback);

/// The classes' shares among some rows, by the EM of Saerens, Latinne and Decaestecker (2002), from `probabilities`
/// that were made for the shares `assumed`. Those probabilities are rough, so the result is drawn towards `expected`.
std::vector<double> estimate_shares(const lt::weak::soft_labels& probabilities, std::span<const double> assumed,
                                    std::span<const double> expected);

}  // namespace dt2::labelling
