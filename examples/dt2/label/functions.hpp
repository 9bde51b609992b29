#pragma once

// The labelling functions of `dt2 label`.

#include <optional>

#include "dt2/label/features.hpp"
#include "lt/weak/votes.hpp"

namespace dt2::labelling {

/// For each row, the probability of every predicate, or zeros to abstain. Any thread may call it.
using voter = std::function<std::vector<float>(row_span rows)>;

/// A labelling function before it has seen a label. It refers to the `pair_table` that it was made from.
struct candidate {
  std::string name;

  /// Learns from the given labels of these rows and of no others.
  std::function<voter(row_span training)> train;

  /// Its weight in the pooled model where the given labels say nothing about it.
  double trust = 0;
};

/// Each of the five learners at two settings. `features` are either `counts` or standardised.
std::vector<candidate> learners_on(const pair_table& pairs, const std::string& kind, const feature_set& features,
                                   bool counts = false);

/// The baseline of Chen et al. (2019): seven trees on the spatial ratios, and seven on the categories.
std::vector<candidate> baseline_trees(const pair_table& pairs);

/// Votes against the predicates that were given for the same two entities, since a pair seldom has one twice.
candidate no_repeats(const pair_table& pairs);

/// A function from scores of any scale, a column for each predicate. `index` names a row's scores, or gives -1 to
/// abstain. A predicate's mean score on the training rows is taken off, and with it the source's own prior.
candidate from_scores(std::string name, table_of_floats scores, std::function<index_t(index_t row)> index,
                      double trust);

/// A function for each column of votes that were made elsewhere.
std::vector<candidate> from_votes(const std::string& name, const lt::weak::vote_matrix& votes);

}  // namespace dt2::labelling
