#pragma once

#include <cmath>
#include <vector>

#include "lt/weak/model/dependence.hpp"
#include "lt/weak/model/fit.hpp"
#include "lt/weak/model/nuance.hpp"
#include "lt/weak/soft_labels.hpp"

namespace lt::weak {

struct label_model_options {
  /// The classes' shares or counts. Left empty, they are estimated.
  std::vector<double> prior;
  /// Empty, or a class or -1 for each row. Votes on those rows must come from functions that were not trained on them.
  std::span<const label_t> known;
};

inline namespace LT_TARGET {
namespace detail {

/// The shares of a prior, or nothing for none.
inline std::vector<double> checked_prior(const char* operation, const std::vector<double>& prior, index_t classes) {
  if (prior.empty()) return {};
  require<shape_error>(std::ssize(prior) == classes, operation, ": the prior has ", prior.size(), " values for ",
                       classes, " classes");
  for (const double p : prior) require(p >= 0, operation, ": the prior cannot hold ", p);
  const double total = std::reduce(prior.begin(), prior.end());
  require(total > 0 && std::isfinite(total), operation, ": the prior cannot sum to ", total);
  return normalised(prior);
}

inline void require_same_functions(const char* operation, const vote_matrix& votes, index_t functions,
                                   index_t classes) {
  require<shape_error>(votes.functions() == functions && votes.classes() == classes, operation, ": it has ", functions,
                       " functions and ", classes, " classes, but the votes have ", votes.functions(), " and ",
                       votes.classes());
}

}  // namespace detail

/// The default label model. From how functions agree, and from any known labels, it learns how far to believe each of
/// their votes. Copies count as one. The result depends on neither the order of the functions nor the number of
/// threads.
class label_model {
 public:
  /// Learns from all rows or, of a large matrix, from a fixed sample with half a million votes or more.
  /// @throws lt::value_error if the prior or a known label is out of range, or the model would not fit in memory.
  explicit label_model(const vote_matrix& votes, const label_model_options& options = {})
      : functions_(votes.functions()), who_(votes), model_(0, votes.classes()) {
    require_labels("label_model", votes, options.known);
    std::vector<double> prior = detail::checked_prior("label_model", options.prior, votes.classes());
    const double weights = static_cast<double>(who_.tokens.size()) * static_cast<double>(votes.classes());
    const double wanted =
        std::clamp(32 * weights, 0x1p19, 0x1p23) / (who_.votes() + 1) * static_cast<double>(votes.rows());
    const auto chosen = detail::sample_rows(votes.rows(), options.known,
                                            std::min(wanted, 0x1p26 / static_cast<double>(functions_ + 16)));
    const vote_matrix sample = detail::rows_of(votes, chosen);
    who_.drop(detail::echoes_of_rules(who_, sample));

    detail::ballots rows;
    std::vector<detail::token_id> found(who_.sources.size());
    sample.for_rows(0, sample.rows(), [&](index_t row, std::span<const label_t> cast) {
      rows.add({who_.tokens_of(cast, found.data()), options.known.empty() ? abstain : options.known[chosen[row]], 1});
    });
    const detail::dependence copies(who_, sample);
    model_ = copies.two_camps() && prior.empty() && options.known.empty()
                 ? detail::equal_votes(who_)
                 : detail::fitting(who_, rows, copies.weights(), std::move(prior)).result();
    nuance_ = detail::nuance(who_, model_, sample);
  }

  /// The probabilities for any votes of the same functions, from the votes alone. A vote that the model has no weight
  /// for, as its function never cast it before or repeats another, counts only on a row that has no other.
  soft_labels predict(const vote_matrix& votes) const {
    detail::require_same_functions("label_model", votes, functions_, who_.classes);
    soft_labels result(votes.rows(), votes.classes());
    threads::for_ranges(votes.rows(), votes.rows() * (functions_ + model_.table.width),
                        [&](index_t first, index_t last) { predict(votes, first, last, result); });
    return result;
  }

 private:
  [[gnu::flatten]] void predict(const vote_matrix& votes, index_t first, index_t last, soft_labels& result) const {
    detail::floats logits(model_.table.width);
    detail::floats scratch(model_.table.pitch);
    std::vector<detail::token_id> found(who_.sources.size());
    const double weight = detail::vote_weight(detail::usual_accuracy, who_.classes);
    votes.for_rows(first, last, [&](index_t row, std::span<const label_t> cast) {
      const auto tokens = who_.tokens_of(cast, found.data());
      if (tokens.empty() && std::ranges::count(cast, abstain) == functions_) return;
      model_.logits(tokens, logits.data());
      if (tokens.empty()) {
        for (float& logit : logits) logit = logit < detail::impossible / 2 ? logit : 0;
        for (const label_t vote : cast) {
          if (vote != abstain) model_.add(logits.data(), vote, weight);
        }
      }
      nuance_.add(votes, row, model_, logits.data(), scratch.data());
      model_.to_probabilities(logits.data());
      detail::each_class(who_.classes, [&](auto lane) { lane.store(result[row].data(), lane.load(logits.data())); });
    });
  }

  index_t functions_;
  detail::roster who_;
  detail::evidence model_;
  detail::nuance nuance_;
};

/// Fits the default label model to `votes` and returns its probabilities for them.
inline soft_labels combine(const vote_matrix& votes, const label_model_options& options = {}) {
  return label_model(votes, options).predict(votes);
}

}  // namespace LT_TARGET
}  // namespace lt::weak
