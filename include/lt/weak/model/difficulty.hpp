#pragma once

// Ordinary, easy and hard rows. Without them, a rare class is used up to explain the hard rows of a common one.

#include "lt/weak/model/evidence.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// At each level of difficulty a voter's confusion matrix is its ordinary one to this power, times its mean over the
/// classes to the remaining power.
inline constexpr array<float, 3> level_powers{{1, 3, 0.3F}};

/// Turns the probabilities at the first level of a voter's rows of `table` into `power` times their logarithms, at
/// every level.
inline void spread_over_levels(const source& voter, float power, evidence& model) {
  class_table& table = model.table;
  floats totals(table.width);
  for (index_t t = voter.first; t < voter.last; ++t) {
    const float mean = std::reduce(table[t], table[t] + model.classes) / static_cast<float>(model.classes);
    const float usual = std::log(std::max(mean, 1e-20F));
    each_class(table.pitch, [&]<class Lane>(Lane lane) {
      const auto share = math::max(lane.load(table[t]), typename Lane::value(1e-20F));
      const auto logarithm = math::log(share);
      lane.store(table[t], logarithm * power);
      lane.store(totals.data(), lane.load(totals.data()) + share);
      for (index_t level = 1; level < model.levels; ++level) {
        const auto softened = math::max((logarithm - usual) * level_powers[level] + usual, typename Lane::value(-46));
        float* const total = &totals[level * table.pitch];
        lane.store(table[t] + level * table.pitch, softened);
        lane.store(total, lane.load(total) + math::exp(softened));
      }
    });
  }
  for (index_t at = table.pitch; at < table.width; at += table.pitch) {
    each_class(table.pitch, [&](auto lane) {
      // The classes that the voter never names keep their share.
      const auto scale = math::log(lane.load(totals.data()) / lane.load(&totals[at]));
      for (index_t t = voter.first; t < voter.last; ++t)
        lane.store(table[t] + at, (lane.load(table[t] + at) + scale) * power);
    });
  }
}

/// Rescales a voter's rows of `counts`, which are sums over the levels, to what they would be if all its rows were
/// ordinary.
inline void as_if_ordinary(const source& voter, float power, const evidence& model, const class_table& by_level,
                           class_table& counts) {
  floats rows(by_level.width);
  for (index_t t = voter.first; t < voter.last; ++t) add_to(rows.data(), by_level[t], by_level.width);
  each_class(counts.pitch, [&]<class Lane>(Lane lane) {
    using value = typename Lane::value;
    value before(0);
    value after(1e-20F);
    for (index_t t = voter.first; t < voter.last; ++t) {
      value expected(1e-20F);
      for (index_t at = 0; at < by_level.width; at += by_level.pitch) {
        const value gain = (lane.load(model.table[t] + at) - lane.load(model.table[t])) / power;
        expected += lane.load(&rows[at]) * math::exp(math::min(gain, value(30)));
      }
      before += lane.load(counts[t]);
      lane.store(counts[t], lane.load(counts[t]) / expected);
      after += lane.load(counts[t]);
    }
    for (index_t t = voter.first; t < voter.last; ++t) lane.store(counts[t], lane.load(counts[t]) / after * before);
  });
}

}  // namespace lt::weak::inline LT_TARGET::detail
