#pragma once

#include <optional>
#include <vector>

#include "lt/weak/soft_labels.hpp"

namespace lt::weak {

/// How one labelling function behaves. Coverage, overlaps and conflicts are shares of all rows.
struct function_summary {
  std::vector<label_t> labels;  ///< The classes that it votes for, in order.
  double coverage = 0;          ///< It votes.
  double overlaps = 0;          ///< It votes, and so does another.
  double conflicts = 0;         ///< It votes, and another votes differently.
  index_t correct = 0;          ///< Its votes on rows whose label is known.
  index_t incorrect = 0;

  /// Nothing if it voted on no row whose label is known.
  std::optional<double> accuracy() const {
    if (correct + incorrect == 0) return std::nullopt;
    return static_cast<double>(correct) / static_cast<double>(correct + incorrect);
  }
};

inline namespace LT_TARGET {

/// Summarises each function. `known` is empty, or holds a class or -1 for each row.
inline std::vector<function_summary> analyse(const vote_matrix& votes, std::span<const label_t> known = {}) {
  require_labels("analyse", votes, known);
  const index_t functions = votes.functions();
  // A function's votes are counted by the kind of row, in which it is alone, agrees with all others, or does not.
  std::vector<array<index_t, 4>> counts(functions);
  std::vector<char> used(functions * (votes.classes() + 1));
  std::vector<function_summary> summaries(functions);
  votes.for_rows(0, votes.rows(), [&](index_t row, std::span<const label_t> cast) {
    index_t voters = 0;
    label_t highest = abstain;
    auto lowest = static_cast<std::uint32_t>(abstain);  // Unsigned, an abstention is above every class.
    for (const label_t vote : cast) {
      voters += vote != abstain;
      highest = std::max(highest, vote);
      lowest = std::min(lowest, static_cast<std::uint32_t>(vote));
    }
    const int kind = (voters > 1) + std::cmp_less(lowest, highest);
    for (index_t j = 0; j < functions; ++j) {
      counts[j][kind] += cast[j] != abstain;
      used[j * (votes.classes() + 1) + cast[j] + 1] = 1;
    }
    if (known.empty() || known[row] == abstain) return;
    for (index_t j = 0; j < functions; ++j) {
      if (cast[j] != abstain) ++(cast[j] == known[row] ? summaries[j].correct : summaries[j].incorrect);
    }
  });
  const auto share = [&](index_t count) {
    return static_cast<double>(count) / static_cast<double>(std::max<index_t>(votes.rows(), 1));
  };
  for (index_t j = 0; j < functions; ++j) {
    summaries[j].coverage = share(counts[j][0] + counts[j][1] + counts[j][2]);
    summaries[j].overlaps = share(counts[j][1] + counts[j][2]);
    summaries[j].conflicts = share(counts[j][2]);
    for (label_t c = 0; c < votes.classes(); ++c) {
      if (used[j * (votes.classes() + 1) + c + 1]) summaries[j].labels.push_back(c);
    }
  }
  return summaries;
}

/// For each function, the share of its votes that are right if a label model's `labels` are; NaN if it never votes.
inline std::vector<double> estimated_accuracies(const vote_matrix& votes, const soft_labels& labels) {
  require<shape_error>(labels.rows() == votes.rows() && labels.classes() == votes.classes(),
                       "estimated_accuracies: the labels are not those of these votes");
  std::vector<double> right(votes.functions());
  std::vector<double> all(votes.functions());
  votes.for_rows(0, votes.rows(), [&](index_t row, std::span<const label_t> cast) {
    for (index_t j = 0; j < votes.functions(); ++j) {
      const auto voted = static_cast<float>(cast[j] != abstain);
      right[j] += voted * labels[row][std::max(cast[j], 0)];
      all[j] += voted;
    }
  });
  std::ranges::transform(right, all, right.begin(), std::divides{});
  return right;
}

}  // namespace LT_TARGET
}  // namespace lt::weak
