#pragma once

#include <array>
#include <optional>
#include <vector>

#include "lt/weak/label_model.hpp"
#include "lt/weak/learners/minimise.hpp"
#include "lt/weak/model/factors.hpp"

namespace lt::weak {

struct factor_graph_options {
  /// The classes' shares or counts. Left empty, they are equal.
  std::vector<double> prior;
  /// The pairs of functions that get a correlation factor. Left out, they are learned.
  std::optional<std::vector<function_pair>> pairs;
};

/// The weights of a `factor_graph`, or a gradient by them.
struct factor_weights {
  std::vector<double> propensity;   ///< For each function: it votes.
  std::vector<double> accuracy;     ///< For each function: it votes for the true class.
  std::vector<double> correlation;  ///< For each pair: both vote alike, or both abstain.
};

inline namespace LT_TARGET {

/// The generative model of data programming (Ratner et al., 2016): p(votes, class) is proportional to the prior times
/// exp(the sum of the weights of the factors that hold). `label_model` is more accurate, and much faster.
class factor_graph {
 public:
  /// A graph with given weights.
  factor_graph(index_t classes, std::vector<function_pair> pairs, const factor_weights& weights,
               const std::vector<double>& prior = {})
      : graph_(std::ssize(weights.accuracy), classes, std::move(pairs)),
        prior_(shares(prior, classes)),
        weights_(weights.correlation) {
    require<shape_error>(
        weights.propensity.size() == weights.accuracy.size() && weights_.size() == graph_.pairs().size(),
        "factor_graph: each function needs two weights, and each pair one");
    weights_.insert(weights_.end(), weights.accuracy.begin(), weights.accuracy.end());
    weights_.insert(weights_.end(), weights.propensity.begin(), weights.propensity.end());
  }

  /// Learns the pairs by pseudo-likelihood under an L1 penalty (Bach et al., 2017). It then maximises the likelihood
  /// itself, or the pseudo-likelihood if the pairs connect more than 8 functions. Large matrices are sampled.
  explicit factor_graph(const vote_matrix& votes, const factor_graph_options& options = {})
      : graph_(votes.functions(), votes.classes(), options.pairs ? *options.pairs : candidates(votes)),
        prior_(shares(options.prior, votes.classes())),
        weights_(graph_.size()) {
    if (votes.rows() == 0) return;
    start(votes, options.pairs ? 1 : 0);
    if (!options.pairs) {
      maximise(votes, false, true);
      keep_pairs_above(0);
      maximise(votes, false, false);
      keep_pairs_above(0.2);
    }
    maximise(votes, graph_.is_tractable(), false);
  }

  const std::vector<function_pair>& pairs() const { return graph_.pairs(); }
  factor_weights weights() const { return named(weights_); }

  /// The exact mean over the rows of log p(votes), and if asked its gradient.
  /// @throws lt::value_error if the pairs connect more than 8 functions.
  double log_likelihood(const vote_matrix& votes, factor_weights* gradient = nullptr) const {
    detail::require_same_functions("factor_graph", votes, graph_.functions(), graph_.classes());
    require(graph_.is_tractable(), "factor_graph: the likelihood is out of reach where pairs connect more than ",
            detail::factors::largest_group, " functions");
    std::vector<double> slopes(weights_.size());
    const double value = graph_.likelihood(detail::patterns_of(votes, prior_), weights_, slopes);
    if (gradient != nullptr) *gradient = named(slopes);
    return value;
  }

  /// p(class | votes) for any votes of the same functions.
  soft_labels predict(const vote_matrix& votes) const {
    detail::require_same_functions("factor_graph", votes, graph_.functions(), graph_.classes());
    soft_labels result(votes.rows(), votes.classes());
    detail::evidence even(0, votes.classes());
    even.set_prior(prior_, std::array{1.0});
    threads::for_ranges(votes.rows(), votes.rows() * even.table.width, [&](index_t first, index_t last) {
      detail::floats logits;
      votes.for_rows(first, last, [&](index_t row, std::span<const label_t> cast) {
        if (std::ranges::count(cast, abstain) == votes.functions()) return;
        logits = even.bias;
        for (index_t j = 0; j < votes.functions(); ++j) {
          if (cast[j] != abstain) logits[cast[j]] += static_cast<float>(weights_[graph_.accuracy(j)]);
        }
        even.to_probabilities(logits.data());
        std::copy_n(logits.begin(), votes.classes(), result[row].begin());
      });
    });
    return result;
  }

 private:
  static std::vector<double> shares(const std::vector<double>& prior, index_t classes) {
    return detail::checked_prior("factor_graph", prior.empty() ? std::vector<double>(classes, 1) : prior, classes);
  }

  /// Every pair, or the 2,048 that agree most.
  static std::vector<function_pair> candidates(const vote_matrix& votes) {
    require(std::cmp_less_equal(votes.functions(), detail::most_compared),
            "factor_graph: pairs are learned among at most ", detail::most_compared, " functions, not ",
            votes.functions());
    std::vector<index_t> all(votes.functions());
    std::iota(all.begin(), all.end(), 0);
    const detail::vote_planes planes(votes, all);
    std::vector<double> cast(all.size());
    std::vector<std::pair<double, function_pair>> ranked;
    for (const index_t k : all) {
      cast[k] = planes.compare(k, k).both;
      for (index_t j = 0; j < k; ++j) {
        const auto [both, alike] = planes.compare(j, k);
        ranked.emplace_back(-alike / (cast[j] + cast[k] - both + 1), function_pair(j, k));
      }
    }
    std::ranges::sort(ranked);
    std::vector<function_pair> pairs(std::min<std::size_t>(ranked.size(), 2048));
    for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = ranked[i].second;
    std::ranges::sort(pairs);
    return pairs;
  }

  factor_weights named(const std::vector<double>& all) const {
    const auto accuracy = all.begin() + graph_.accuracy(0);
    const auto propensity = all.begin() + graph_.propensity(0);
    return {{propensity, all.end()}, {accuracy, propensity}, {all.begin(), accuracy}};
  }

  /// Copies start with one accuracy between them, or their agreement would pass for the truth.
  void start(const vote_matrix& votes, double correlation) {
    std::fill_n(weights_.begin(), pairs().size(), correlation);
    const vote_matrix sample = detail::rows_of(votes, detail::sample_rows(votes.rows(), {}, 16384));
    const detail::roster who(sample);
    const std::vector<double> shares = detail::dependence(who, sample).weights();
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const std::vector<index_t>& copies = who.sources[i].functions;
      for (const index_t j : copies) weights_[graph_.accuracy(j)] = shares[i] / static_cast<double>(copies.size());
    }
  }

  void keep_pairs_above(double least) {
    std::vector<function_pair> kept;
    std::vector<double> weights;
    for (index_t i = 0; i < graph_.size(); ++i) {
      const bool of_pair = i < std::ssize(pairs());
      if (of_pair && weights_[i] <= least) continue;
      if (of_pair) kept.push_back(pairs()[i]);
      weights.push_back(weights_[i]);
    }
    graph_ = {graph_.functions(), graph_.classes(), std::move(kept)};
    weights_ = std::move(weights);
  }

  void maximise(const vote_matrix& votes, bool exact, bool sparse) {
    const index_t pair_count = std::ssize(pairs());
    const index_t slots = exact ? 1 : std::min(votes.functions(), votes.classes()) + 2;
    const double most = std::max(0x1p21 / static_cast<double>(votes.functions() * slots + pair_count + 16), 256.0);
    const vote_matrix sample = detail::rows_of(votes, detail::sample_rows(votes.rows(), {}, most));
    const auto rows = static_cast<double>(sample.rows());
    const auto patterns = detail::patterns_of(sample, prior_);
    // The penalty is the largest slope that chance gives any pair.
    const double penalty = sparse ? std::sqrt(2 * std::log(2 * pair_count + 2) / rows) : 0;
    const auto loss = [&](std::span<const double> w, std::span<double> gradient) {
      double value =
          exact ? -graph_.likelihood(patterns, w, gradient) : -graph_.pseudo_likelihood(patterns, w, gradient);
      for (index_t i = 0; i < graph_.size(); ++i) {
        // A normal prior keeps the weights finite, and takes a function to be better than chance.
        const bool of_accuracy = i >= pair_count && i < graph_.propensity(0);
        const double pull = (of_accuracy ? w[i] - 1 : w[i] / 25) / rows;
        value += pull * (of_accuracy ? w[i] - 1 : w[i]) / 2 + (i < pair_count ? penalty * w[i] : 0);
        gradient[i] = pull + (i < pair_count ? penalty : 0) - gradient[i];
      }
      return value;
    };
    weights_ = minimise(loss, weights_,
                        {.iterations = 200, .tolerance = exact ? 1e-5 : 1e-3, .non_negative = sparse ? pair_count : 0});
  }

  detail::factors graph_;
  std::vector<double> prior_;
  std::vector<double> weights_;
};

}  // namespace LT_TARGET
}  // namespace lt::weak
