#pragma once

// The confusion matrices of voters.

#include <vector>

#include "lt/weak/model/difficulty.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// P(voter j says v | class y), as Dawid and Skene have it, drawn towards a pattern of few parameters:
///
///     pattern(j, v | y)  is proportional to  common(v | y) * habit(j, v) * exp(skill(j) * [v = y])
///
/// So a voter with few votes borrows the confusions of the others, and one with many has its own.
class voter_model {
 public:
  /// `powers` has the exponent of each source's likelihood.
  voter_model(const roster& who, std::vector<double> powers)
      : who_(who),
        classes_(who.classes),
        powers_(std::move(powers)),
        habits_(who.tokens.size(), 1),
        skills_(who.sources.size(), 0),
        rows_(std::ssize(who.sources), classes_),
        scales_(rows_),
        level_(vote_weight(usual_accuracy, classes_)) {
    for (index_t j = 0; j < std::ssize(who.sources); ++j) {
      if (!who.sources[j].rule && who.sources[j].votes > 0) voters_.push_back(j);
    }
  }

  /// How many independent voters these are worth.
  double independent() const {
    return std::transform_reduce(voters_.begin(), voters_.end(), 0.0, std::plus{},
                                 [&](index_t j) { return powers_[j]; });
  }

  /// Gives each vote the weight that its voter's one accuracy implies.
  void write_accuracies(evidence& model) const {
    for (const index_t j : voters_) {
      for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
        model.set(model.table[t], who_.tokens[t].label, powers_[j] * (level_ + skills_[j]));
      }
    }
  }

  /// The maximisation step for one accuracy a voter.
  void learn_accuracies(const tally& counts) {
    std::vector<array<double, 2>> records;
    for (const index_t j : voters_) {
      array<double, 2>& record = records.emplace_back();
      for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
        record[0] += counts[t][who_.tokens[t].label];
        record[1] += std::reduce(counts[t], counts[t] + classes_);
      }
    }
    const auto accuracy = [&](double skill) { return logistic(level_ + skill - std::log(classes_ - 1)); };
    std::vector<double> information(voters_.size());
    for (int step = 0; step < 4; ++step) {
      double pull = vote_weight(usual_accuracy, classes_) - level_;
      double firmness = 2;
      for (std::size_t i = 0; i < voters_.size(); ++i) {
        double& skill = skills_[voters_[i]];
        const double p = accuracy(skill);
        information[i] = records[i][1] * p * (1 - p);
        skill += skill_step(records[i][0] - records[i][1] * p, information[i], skill);
        pull += skill / spread;
        firmness += information[i] / (1 + information[i] * spread);
      }
      // The level is the voters' mean. Those with few votes follow it, and the others stay where they are.
      const double shift = std::clamp(pull / firmness, -1.0, 1.0);
      level_ += shift;
      for (std::size_t i = 0; i < voters_.size(); ++i) {
        skills_[voters_[i]] -= shift * information[i] / (information[i] + 1 / spread);
      }
    }
  }

  /// The maximisation step for whole confusion matrices, which it writes to `model`.
  void learn_confusions(const tally& counts, evidence& model) {
    if (model.levels == 1) {
      learn_confusions(counts.by_class(), model);
      return;
    }
    class_table ordinary = counts.by_class();
    for (const index_t j : voters_) {
      as_if_ordinary(who_.sources[j], static_cast<float>(powers_[j]), model, counts.by_level(), ordinary);
    }
    learn_confusions(ordinary, model);
  }

  /// Gives every voter the same accuracy, better than chance.
  void make_equal() {
    std::ranges::fill(skills_, 0);
    level_ = std::max(level_, 0.5);
  }

 private:
  /// The variance of the skills before any vote is seen.
  static constexpr double spread = 0.5;
  /// As many votes as the belief in no habit is worth.
  static constexpr float habit_strength = 3;

  /// As many rows as a pattern is worth against a row of counts. It grows with the data, because so does the pull of
  /// whatever the model leaves out.
  float strength(double per_class, const float* counts, index_t count) const {
    const auto classes = static_cast<double>(classes_);
    return static_cast<float>(per_class * classes + 0.05 * std::reduce(counts, counts + count, 0.0) / classes);
  }

  void learn_confusions(const class_table& counts, evidence& model) {
    class_table pooled(classes_, classes_);
    std::ranges::fill(rows_.values, 0.0F);
    for (const index_t j : voters_) {
      for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
        add(rows_[j], counts[t], 1);
        add(pooled[who_.tokens[t].label], counts[t], static_cast<float>(powers_[j]));
      }
    }
    learn_common(pooled);
    const std::vector<float> totals = common_totals();
    for (const index_t j : voters_) {
      normalise(j, totals);
      learn_skill(j, counts);
      normalise(j, totals);
      learn_habits(j, counts);
      normalise(j, totals);
      write_confusions(j, counts, model);
    }
  }

  void add(float* to, const float* from, float factor) const { add_to(to, from, rows_.pitch, factor); }

  /// A Newton step under the skills' normal prior.
  double skill_step(double surplus, double information, double skill) const {
    return std::clamp((surplus - skill / spread) / (information + 1 / spread), -1.0, 1.0);
  }

  float even(index_t v, index_t y) const {
    const double odds = std::exp(level_);
    return static_cast<float>((v == y ? odds : 1) / (odds + static_cast<double>(classes_ - 1)));
  }

  std::vector<float> common_totals() const {
    std::vector<float> totals(common_.pitch);
    for (index_t v = 0; v < classes_; ++v) add(totals.data(), common_[v], 1);
    return totals;
  }

  float habit(index_t j, index_t v) const {
    const token_id t = who_.ids[j * classes_ + v];
    return t >= 0 ? habits_[t] : unused_habit(j);
  }

  /// The habit for the classes that a voter never names.
  float unused_habit(index_t j) const {
    return static_cast<float>(habit_strength /
                              (habit_strength + who_.sources[j].votes / static_cast<double>(classes_)));
  }

  /// Sets the factors that make voter j's pattern sum to 1 for each class.
  void normalise(index_t j, const std::vector<float>& totals) {
    float* const scale = scales_[j];
    std::fill_n(scale, common_.pitch, 0.0F);
    add(scale, totals.data(), unused_habit(j));
    for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
      add(scale, common_[who_.tokens[t].label], habits_[t] - unused_habit(j));
    }
    const auto gain = static_cast<float>(std::expm1(skills_[j]));
    for (index_t y = 0; y < classes_; ++y)
      scale[y] = 1 / std::max(scale[y] + common_[y][y] * habit(j, y) * gain, 1e-20F);
  }

  /// The pattern's probability that voter j is right about class y.
  float right(index_t j, index_t y, float gain) const { return common_[y][y] * habit(j, y) * gain * scales_[j][y]; }

  void learn_skill(index_t j, const class_table& counts) {
    double surplus = 0;
    double information = 0;
    const auto gain = static_cast<float>(std::exp(skills_[j]));
    for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) surplus += counts[t][who_.tokens[t].label];
    for (index_t y = 0; y < classes_; ++y) {
      const double p = std::min(right(j, y, gain), 1.0F);
      surplus -= rows_[j][y] * p;
      information += rows_[j][y] * p * (1 - p);
    }
    skills_[j] += skill_step(surplus, information, skills_[j]);
  }

  void learn_habits(index_t j, const class_table& counts) {
    const simd::team<float> team{common_.pitch};
    const auto gain = static_cast<float>(std::expm1(skills_[j]));
    for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
      const label_t v = who_.tokens[t].label;
      const auto sums = team.sums([&](auto lane) {
        return array{lane.load(counts[t]), lane.load(rows_[j]) * lane.load(scales_[j]) * lane.load(common_[v])};
      });
      const float expected = sums[1] + gain * rows_[j][v] * scales_[j][v] * common_[v][v];
      habits_[t] = (sums[0] + habit_strength) / (std::max(expected, 0.0F) + habit_strength);
    }
  }

  void learn_common(const class_table& pooled) {
    const float diagonal = even(0, 0);
    const float other = even(0, 1);
    if (common_.values.empty()) {
      common_ = class_table(classes_, classes_);
      for (index_t v = 0; v < classes_; ++v) {
        std::fill_n(common_[v], classes_, other);
        common_[v][v] = diagonal;
      }
      return;
    }
    class_table exposure(classes_, classes_);
    std::vector<float> scaled(common_.pitch);
    std::vector<float> of_all(common_.pitch);
    for (const index_t j : voters_) {
      for (index_t y = 0; y < classes_; ++y) scaled[y] = static_cast<float>(powers_[j]) * rows_[j][y] * scales_[j][y];
      add(of_all.data(), scaled.data(), unused_habit(j));
      for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
        add(exposure[who_.tokens[t].label], scaled.data(), habits_[t] - unused_habit(j));
      }
      const auto gain = static_cast<float>(std::expm1(skills_[j]));
      for (index_t y = 0; y < classes_; ++y) exposure[y][y] += scaled[y] * habit(j, y) * gain;
    }
    const float firmness = strength(10, pooled[0], std::ssize(pooled.values));
    for (index_t v = 0; v < classes_; ++v) {
      for (index_t y = 0; y < classes_; ++y) {
        common_[v][y] = (pooled[v][y] + firmness * (v == y ? diagonal : other)) /
                        (std::max(exposure[v][y] + of_all[y], 0.0F) + firmness);
      }
    }
  }

  void write_confusions(index_t j, const class_table& counts, evidence& model) const {
    const float firmness = strength(8, rows_[j], classes_);
    const auto power = static_cast<float>(powers_[j]);
    for (index_t t = who_.sources[j].first; t < who_.sources[j].last; ++t) {
      const label_t v = who_.tokens[t].label;
      const auto gain = static_cast<float>(std::exp(skills_[j]));
      each_class(common_.pitch, [&]<class Lane>(Lane lane) {
        using value = typename Lane::value;
        const value pattern = lane.load(common_[v]) * lane.load(scales_[j]) * habits_[t] *
                              math::select(lane.is(v), value(gain), value(1));
        const value share = (lane.load(counts[t]) + pattern * firmness) / (lane.load(rows_[j]) + firmness);
        lane.store(model.table[t], share);
      });
    }
    spread_over_levels(who_.sources[j], power, model);
  }

  const roster& who_;
  index_t classes_;
  std::vector<double> powers_;
  std::vector<index_t> voters_;
  class_table common_;  ///< A row for each vote.
  std::vector<float> habits_;
  std::vector<double> skills_;
  class_table rows_;    ///< How many rows of each class a source votes on.
  class_table scales_;  ///< What makes its pattern sum to 1 for each class.
  double level_;        ///< The weight of a vote at skill 0.
};

}  // namespace lt::weak::inline LT_TARGET::detail
