#pragma once

// Rows in the form that the default label model learns from.

#include <unordered_map>
#include <vector>

#include "lt/weak/model/roster.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// All rows if there are at most `most`, and otherwise a fixed random choice of about as many of those whose label is
/// known, and of the others.
inline std::vector<index_t> sample_rows(index_t rows, std::span<const label_t> known, double most) {
  const auto labelled = static_cast<double>(std::ssize(known) - std::ranges::count(known, abstain));
  const double others = static_cast<double>(rows) - labelled;
  std::vector<index_t> chosen;
  for (index_t row = 0; row < rows; ++row) {
    const double kind = known.empty() || known[row] == abstain ? others : labelled;
    if (static_cast<double>(scramble(~row) >> 11) * 0x1p-53 * kind < most) chosen.push_back(row);
  }
  return chosen;
}

/// The rows that `sample_rows` chose, without a copy if it chose all.
inline vote_matrix rows_of(const vote_matrix& votes, const std::vector<index_t>& chosen) {
  return std::ssize(chosen) == votes.rows() ? votes : votes.gather(chosen);
}

/// Rows as lists of tokens. Rows that are the same are stored once, with their number as weight.
class ballots {
 public:
  struct ballot {
    std::span<const token_id> tokens;
    label_t known;
    float weight;
  };

  index_t size() const { return std::ssize(entries_); }
  index_t votes() const { return std::ssize(tokens_); }
  double weight() const { return weight_; }
  ballot operator[](index_t i) const {
    const entry& one = entries_[i];
    return {{tokens_.data() + one.first, static_cast<std::size_t>(one.count)}, one.known, one.weight};
  }

  void add(const ballot& row) {
    weight_ += row.weight;
    std::uint64_t key = scramble(row.known);
    for (const token_id t : row.tokens) key = (key ^ (key >> 29)) * 0xBF58476D1CE4E5B9 + t;
    const auto [place, fresh] = places_.try_emplace(key, size());
    if (!fresh && entries_[place->second].known == row.known &&
        std::ranges::equal((*this)[place->second].tokens, row.tokens)) {
      entries_[place->second].weight += row.weight;
      return;
    }
    entries_.push_back({votes(), std::ssize(row.tokens), row.known, row.weight});
    tokens_.insert(tokens_.end(), row.tokens.begin(), row.tokens.end());
  }

  /// The rows on which a voter votes, without the rules' tokens.
  ballots of_voters(const roster& who) const {
    ballots result;
    std::vector<token_id> kept;
    for (index_t i = 0; i < size(); ++i) {
      const ballot row = (*this)[i];
      kept.clear();
      std::ranges::copy_if(row.tokens, std::back_inserter(kept), [&](token_id t) { return !who.is_rule(t); });
      if (!kept.empty()) result.add({kept, row.known, row.weight});
    }
    return result;
  }

 private:
  struct entry {
    index_t first;
    index_t count;
    label_t known;
    float weight;
  };

  double weight_ = 0;
  std::vector<entry> entries_;
  std::vector<token_id> tokens_;
  std::unordered_map<std::uint64_t, index_t> places_;
};

}  // namespace lt::weak::inline LT_TARGET::detail
