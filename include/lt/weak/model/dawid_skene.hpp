#pragma once

// The model of Dawid and Skene (1979), with a hierarchical prior on its confusion matrices.

#include <vector>

#include "lt/weak/model/class_table.hpp"
#include "lt/weak/model/one_coin.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// Each voter j has a confusion matrix P(vote v | class y), which a Dirichlet prior draws towards the pattern
///
///     softmax over v of  weight(j) [v = y] + common(v, y) + bias(j, v).
///
/// So a voter with few votes borrows the confusions that all have in common, and one with many has its own. A rule's
/// matrix is the pattern without a bias. Fitted by expectation-maximisation, from the one-coin model's posterior.
class dawid_skene {
 public:
  /// `prior` is empty to learn the classes' shares.
  dawid_skene(const sample& rows, std::span<const function_kind> kinds, const one_coin& start,
              const std::vector<double>& prior)
      : classes_(rows.classes()),
        shares_(classes_, 1 / static_cast<double>(classes_)),
        logs_(rows.sources() * classes_, classes_),
        counts_(logs_),
        common_(classes_, classes_),
        biases_(rows.sources() * classes_) {
    for (index_t j = 0; j < rows.sources(); ++j) {
      for (index_t v = 0; v < classes_; ++v) logs_[j * classes_ + v][v] = static_cast<float>(start.weights()[j]);
    }
    for (int iteration = 0; iteration < iterations; ++iteration) {
      std::vector<double> sizes = expect(rows, kinds, start.powers());
      const double added = 1 + even_rows * std::reduce(sizes.begin(), sizes.end()) / static_cast<double>(classes_);
      for (double& size : sizes) size += added;
      shares_ = prior.empty() ? normalised(sizes) : prior;
      maximise(rows, kinds, start);
    }
  }

  const std::vector<double>& shares() const { return shares_; }

  /// Row j * classes + v holds log P(source j votes v | class y) for each y.
  class_table logarithms() && { return std::move(logs_); }

 private:
  /// It stops early: later iterations mostly give a common class's hard rows to the rare classes.
  static constexpr int iterations = 8;
  static constexpr double even_rows = 0.01;       ///< The belief in equal shares is worth this part of the rows.
  static constexpr double common_precision = 10;  ///< Of the normal prior on a common confusion.
  static constexpr double bias_precision = 3;     ///< The same for a bias.
  static constexpr float pattern_votes = 8;       ///< The Dirichlet prior's strength, for each cell of a matrix.

  /// Counts the voters' votes by class, and returns the number of rows of each class. Known rows count little, as they
  /// are often collected evenly. Rows with rules alone count for all classes alike, as the rules' author chose their
  /// number.
  [[gnu::flatten]] std::vector<double> expect(const sample& rows, std::span<const function_kind> kinds,
                                              std::span<const double> powers) {
    const index_t pitch = logs_.pitch;
    constexpr index_t rows_ahead = 4;
    constexpr double known_row_weight = 0.01;
    const floats prior = logits_of(shares_);
    floats posterior(pitch);
    std::ranges::fill(counts_.values, 0.0F);
    std::vector<double> sizes(classes_);
    double rules_alone = 0;
    for (index_t row = 0; row < rows.rows(); ++row) {
      // With many sources the tables are far larger than the cache.
      for (const auto [j, v] : rows[std::min(row + rows_ahead, rows.rows() - 1)]) {
        __builtin_prefetch(logs_[j * classes_ + v]);
        __builtin_prefetch(counts_[j * classes_ + v]);
      }
      const auto cast = rows[row];
      if (std::ranges::none_of(cast, [&](row_vote v) { return kinds[v.function] == function_kind::voter; })) {
        rules_alone += !cast.empty();
        continue;
      }
      if (rows.known(row) == abstain) {
        std::ranges::copy(prior, posterior.begin());
        for (const auto [j, v] : cast)
          add_to(posterior.data(), logs_[j * classes_ + v], pitch, static_cast<float>(powers[j]));
        softmax(posterior.data(), pitch);
        std::ranges::transform(sizes, posterior, sizes.begin(), std::plus{});
      } else {
        std::ranges::fill(posterior, 0.0F);
        posterior[rows.known(row)] = 1;
        sizes[rows.known(row)] += known_row_weight;
      }
      for (const auto [j, v] : cast) {
        if (kinds[j] == function_kind::voter) add_to(counts_[j * classes_ + v], posterior.data(), pitch);
      }
    }
    for (double& size : sizes) size += rules_alone / static_cast<double>(classes_);
    return sizes;
  }

  /// A Newton step for the biases and the common confusions, and then each matrix's posterior mean.
  [[gnu::flatten]] void maximise(const sample& rows, std::span<const function_kind> kinds, const one_coin& start) {
    const index_t pitch = logs_.pitch;
    const simd::team<float> team{pitch};
    const double damping = 1 - 1 / static_cast<double>(classes_);  // A softmax's logits all move at once.
    const float strength = pattern_votes * static_cast<float>(classes_);
    class_table odds(classes_, classes_);
    each_class(std::ssize(odds.values), [&](auto lane) { lane.store(odds[0], math::exp(lane.load(common_[0]))); });
    class_table pattern(classes_, classes_);
    class_table slopes(classes_, classes_);
    class_table curvatures(classes_, classes_);
    floats totals(pitch);
    for (index_t j = 0; j < std::ssize(kinds); ++j) {
      const index_t first = j * classes_;
      const auto own = rows.columns().votes_of(j);
      const bool rule = kinds[j] == function_kind::rule && !own.empty();
      const double weight = start.weights()[j] + (rule ? rarity(own[0].label) : 0);
      std::ranges::fill(totals, 0.0F);
      for (index_t v = 0; v < classes_; ++v) add_to(totals.data(), counts_[first + v], pitch);
      // The slope and the curvature of the log-likelihood in one logit of the pattern.
      const auto derivatives = [&](auto lane, index_t v) {
        const auto expected = lane.load(totals.data()) * lane.load(pattern[v]);
        return array{lane.load(counts_[first + v]) - expected, expected - expected * lane.load(pattern[v])};
      };
      write_pattern(j, weight, odds, pattern);
      for (index_t v = 0; v < classes_; ++v) {
        const auto sums = team.sums([&](auto lane) { return derivatives(lane, v); });
        biases_[first + v] += damping * newton_step(sums[0], sums[1], biases_[first + v], bias_precision);
      }
      write_pattern(j, weight, odds, pattern);
      const auto power = static_cast<float>(start.powers()[j]);
      for (index_t v = 0; v < classes_; ++v) {
        each_class(pitch, [&](auto lane) {
          const auto both = derivatives(lane, v);
          lane.store(slopes[v], lane.load(slopes[v]) + both[0] * power);
          lane.store(curvatures[v], lane.load(curvatures[v]) + both[1] * power);
          const auto votes = lane.load(counts_[first + v]) + lane.load(pattern[v]) * strength;
          lane.store(logs_[first + v], math::log(votes / (lane.load(totals.data()) + strength)));
        });
      }
    }
    for (std::size_t i = 0; i < common_.values.size(); ++i) {
      float& logit = common_.values[i];
      logit +=
          static_cast<float>(damping * newton_step(slopes.values[i], curvatures.values[i], logit, common_precision));
    }
  }

  /// A rule's one-coin weight tells how often it is right. To be that precise on a rare class it must overcome the
  /// prior.
  double rarity(label_t label) const {
    const double share = shares_[label];
    return share > 0 ? std::log(std::max((1 - share) / (share * static_cast<double>(classes_ - 1)), 1.0)) : 0;
  }

  /// `odds` holds the exponentials of the common confusions.
  void write_pattern(index_t j, double weight, const class_table& odds, class_table& pattern) const {
    const auto gain = static_cast<float>(std::exp(weight));
    for (index_t v = 0; v < classes_; ++v) {
      const float bias = std::exp(static_cast<float>(biases_[j * classes_ + v]));
      each_class(odds.pitch, [&]<class Lane>(Lane lane) {
        using value = typename Lane::value;
        lane.store(pattern[v], lane.load(odds[v]) * math::select(lane.is(v), value(bias * gain), value(bias)));
      });
    }
    each_class(odds.pitch, [&](auto lane) {
      auto total = lane.load(pattern[0]);
      for (index_t v = 1; v < classes_; ++v) total += lane.load(pattern[v]);
      for (index_t v = 0; v < classes_; ++v) lane.store(pattern[v], lane.load(pattern[v]) / total);
    });
  }

  index_t classes_;
  std::vector<double> shares_;
  class_table logs_;
  class_table counts_;  ///< Laid out as `logs_`.
  class_table common_;  ///< A row for each vote.
  std::vector<double> biases_;
};

}  // namespace lt::weak::inline LT_TARGET::detail
