#pragma once

#include "dt2/label/functions.hpp"
#include "lt/weak/analysis.hpp"
#include "lt/weak/soft_labels.hpp"

namespace dt2::labelling {

enum class model_kind {
  pooled,        ///< See `pool`.
  agreement,     ///< `lt::weak::label_model`.
  factor_graph,  ///< The thesis's.
  majority,
};

struct labeller_options {
  model_kind model = model_kind::pooled;
  std::optional<double> confidence;  ///< Functions abstain under it. Without one, the subset search chooses.
  double min_accuracy = 0;
  double min_coverage = 0;
  double balance = 0.7;  ///< From 0, to follow the predicates' estimated shares, to 1, to treat them as equally common.
  bool select = true;    ///< If not, every function is kept and the label model sees no label.
  std::uint64_t seed = 0;
};

/// Labelling functions that have been trained, analysed and selected, with their label model.
class labeller {
 public:
  /// Uses the labels of `given` and no others, and the votes on up to `sampled` of the rows that ask for a label.
  /// @throws input_error if, with all given labels, no function has the accuracy and coverage that `options` ask for.
  labeller(const pair_table& pairs, std::span<const candidate> functions, row_span given, index_t sampled,
           const labeller_options& options);

  /// Every row gets probabilities: where all functions abstain, the estimated shares. Any thread may call it.
  lt::weak::soft_labels predict(row_span rows) const;

  /// Of every function, over the sample and the given rows; on those it voted without having seen them.
  const std::vector<lt::weak::function_summary>& summaries() const { return summaries_; }
  const std::vector<index_t>& kept() const { return kept_; }
  const std::vector<double>& weights() const { return weights_; }  ///< Of the kept functions, if they are pooled.
  double confidence() const { return confidence_; }
  const std::vector<double>& shares() const { return shares_; }  ///< Of the predicates among the rows that ask.

 private:
  index_t classes_;
  double confidence_;
  std::vector<lt::weak::function_summary> summaries_;
  std::vector<index_t> kept_;
  std::vector<double> weights_;
  std::vector<voter> voters_;
  std::function<lt::weak::soft_labels(const lt::weak::vote_matrix&)> model_;
  std::vector<double> shares_;
  std::vector<double> factors_;
};

/// For each predicate, how many of its given labels were judged, and how many of those were found.
struct tally {
  std::vector<double> judged;
  std::vector<double> found;
};

struct validated_labeller {
  labeller trained;  ///< On all given labels.
  tally held_out;
};

/// Trains a labeller, and judges it by others that are each trained, selected and weighted without one fold.
validated_labeller train_and_validate(const pair_table& pairs, std::span<const candidate> functions,
                                      const labeller_options& options);

}  // namespace dt2::labelling
