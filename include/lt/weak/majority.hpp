#pragma once

#include "lt/weak/soft_labels.hpp"

namespace lt::weak::inline LT_TARGET {

/// Gives each row to the class with the most votes; classes that tie share it equally.
inline soft_labels majority_vote(const vote_matrix& votes) {
  soft_labels result(votes.rows(), votes.classes());
  const index_t work = votes.count() + votes.rows() * votes.classes();
  threads::for_ranges(votes.rows(), work, [&](index_t first, index_t last) {
    votes.for_votes(first, last, [&](index_t row, std::span<const row_vote> cast) {
      const std::span<float> counts = result[row];
      float most = 0;
      for (const row_vote vote : cast) most = std::max(most, ++counts[vote.label]);
      if (most == 0) return;
      const float share = 1 / static_cast<float>(std::ranges::count(counts, most));
      for (float& count : counts) count = count == most ? share : 0;
    });
  });
  return result;
}

}  // namespace lt::weak::inline LT_TARGET
