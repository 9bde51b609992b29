#pragma once

// The weights of rules, with and without the assumption that they fire independently given the class.

#include <vector>

#include "lt/weak/model/evidence.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// As many votes as the belief in `usual_accuracy` is worth for a rule.
inline constexpr double precision_strength = 4;

/// The maximisation step for rules that fire independently, each at one rate on its class and another elsewhere. That a
/// rule is silent is evidence too, which goes into the bias.
inline void learn_rates(const roster& who, const tally& counts, evidence& model) {
  const index_t classes = who.classes;
  std::vector<double> rows(classes);
  for (index_t y = 0; y < classes; ++y) rows[y] = counts.rows_of_class(y) + 1;
  const double all = std::reduce(rows.begin(), rows.end());
  std::vector<double> silent(classes);
  for (const source& rule : who.sources) {
    if (!rule.rule) continue;
    std::ranges::fill(silent, 1);
    for (index_t t = rule.first; t < rule.last; ++t) {
      const label_t v = who.tokens[t].label;
      const double fired = std::reduce(counts[t], counts[t] + classes) + 1e-3;
      const double precision = (counts[t][v] + precision_strength * usual_accuracy) / (fired + precision_strength);
      for (index_t y = 0; y < classes; ++y) {
        const double rate = std::min(fired * (y == v ? precision / rows[v] : (1 - precision) / (all - rows[v])), 1.0);
        model.table[t][y] = static_cast<float>(rate);
        silent[y] -= rate;
      }
    }
    for (index_t y = 0; y < classes; ++y) {
      const auto of_silence = static_cast<float>(std::log(std::max(silent[y], 1 / (rows[y] + 1))));
      model.add(model.bias.data(), y, of_silence);
      for (index_t t = rule.first; t < rule.last; ++t) {
        model.set(model.table[t], y, std::log(std::max(model.table[t][y], 1e-20F)) - of_silence);
      }
    }
  }
}

/// Whether the commonest tokens occur together as often as a fitted model of independent sources expects, and there are
/// enough pairs of them for a wrong model to show.
inline bool explains_overlaps(const roster& who, const ballots& rows, const tally& counts) {
  std::vector<index_t> common(who.tokens.size());
  std::iota(common.begin(), common.end(), 0);
  std::ranges::stable_sort(common, std::greater{},
                           [&](index_t t) { return std::pair(who.is_rule(t), who.tokens[t].votes); });
  const index_t size = std::min<index_t>(std::ssize(common), 256);
  std::vector<index_t> place(who.tokens.size(), -1);
  for (index_t a = 0; a < size; ++a) place[common[a]] = a;

  std::vector<double> together(size * size);
  std::vector<index_t> present;
  double all = 0;
  for (index_t i = 0; i < rows.size(); ++i) {
    const auto row = rows[i];
    all += row.weight;
    present.clear();
    for (const token_id t : row.tokens) {
      if (place[t] >= 0) present.push_back(place[t]);
    }
    for (const index_t a : present) {
      for (const index_t b : present) together[a * size + b] += row.weight;
    }
  }

  double misfit = 0;
  double association = 0;
  double by_chance = 0;
  for (index_t a = 0; a < size && who.is_rule(common[a]); ++a) {
    for (index_t b = a + 1; b < size; ++b) {
      if (who.tokens[common[a]].source == who.tokens[common[b]].source) continue;
      double expected = 0;
      for (index_t y = 0; y < who.classes; ++y) {
        expected += counts[common[a]][y] * counts[common[b]][y] / (counts.rows_of_class(y) + 1e-9);
      }
      const double unrelated = together[a * size + a] * together[b * size + b] / all;
      const double seen = together[a * size + b];
      const double variance = (expected + unrelated) / 2 + 1;
      misfit += (seen - expected) * (seen - expected) / variance;
      association += (seen - unrelated) * (seen - unrelated) / variance;
      by_chance += expected / variance;
    }
  }
  const auto parameters = static_cast<double>(who.sources.size());
  const double excess = misfit - (by_chance - parameters);
  return by_chance >= 2.5 * parameters && excess < std::max(2 * std::sqrt(2 * by_chance), 0.03 * association);
}

/// Whether the class that has the most unanimous rows keeps most of them. A fit that gives them away has taken
/// the silence of other rules for a class of its own.
inline bool keeps_commonest_class(const roster& who, const ballots& rows, const evidence& model) {
  std::vector<double> unanimous(who.classes);
  std::vector<double> kept(who.classes);
  floats belief(model.table.width);
  for (index_t i = 0; i < rows.size(); ++i) {
    const auto row = rows[i];
    if (row.tokens.empty()) continue;
    const label_t v = who.tokens[row.tokens[0]].label;
    if (std::ranges::any_of(row.tokens, [&](token_id t) { return who.tokens[t].label != v; })) continue;
    model.logits(row.tokens, belief.data());
    unanimous[v] += row.weight;
    if (belief[v] == *std::max_element(belief.begin(), belief.begin() + who.classes)) kept[v] += row.weight;
  }
  const auto commonest = std::ranges::max_element(unanimous) - unanimous.begin();
  return 2 * kept[commonest] >= unanimous[commonest];
}

/// How sure it is, from 0 to 1, that most rows are of one class, and that class. One broad rule is no sign of that, so
/// no rule counts for more than the next of its class.
inline std::pair<double, label_t> dominance(const roster& who, std::span<const double> prior) {
  std::vector<double> shares(prior.begin(), prior.end());
  if (prior.empty()) {
    shares.resize(who.classes);
    std::vector<array<double, 2>> broadest(who.classes);
    for (const token& t : who.tokens) {
      if (!who.sources[t.source].rule) continue;
      auto& two = broadest[t.label];
      two = {{std::max(two[0], t.votes), std::max(two[1], std::min(two[0], t.votes))}};
      shares[t.label] += t.votes;
    }
    for (index_t y = 0; y < who.classes; ++y) shares[y] -= broadest[y][1] > 0 ? broadest[y][0] - broadest[y][1] : 0;
    const double all = std::reduce(shares.begin(), shares.end());
    const double stray = (1 - usual_accuracy) / static_cast<double>(who.classes - 1);
    for (double& share : shares) share = (share / all - stray) / (usual_accuracy - stray);
  }
  const auto top = std::ranges::max_element(shares);
  return {std::clamp((*top - 0.7) / 0.2, 0.0, 1.0), static_cast<label_t>(top - shares.begin())};
}

/// Adds rules to the voters' evidence without reading anything into how they overlap each other. Each is weighed by its
/// precision. Voters and known labels measure that where there are any. Beforehand, a narrow rule is taken to be more
/// precise than a broad one, and so is a rule for a class that holds most rows.
inline void add_rules_cautiously(const roster& who, const ballots& rows, std::span<const double> prior,
                                 evidence& model) {
  // For each row of a rule on which there is other evidence, the probability of the rule's class, and the row's weight.
  std::vector<std::vector<array<float, 2>>> checks(who.tokens.size());
  floats belief(model.table.width);
  for (index_t i = 0; i < rows.size(); ++i) {
    const auto row = rows[i];
    const auto rules = std::ranges::count_if(row.tokens, [&](token_id t) { return who.is_rule(t); });
    if (rules == 0 || (row.known == abstain && rules == std::ssize(row.tokens))) continue;
    model.logits(row.tokens, belief.data());
    model.to_probabilities(belief.data());
    for (const token_id t : row.tokens) {
      const label_t v = who.tokens[t].label;
      const float chance = row.known == abstain ? std::min(belief[v], 1.0F) : static_cast<float>(row.known == v);
      if (who.is_rule(t)) checks[t].push_back({{chance, row.weight}});
    }
  }

  double log_size = 0;
  double fired = 0;
  for (const token& t : who.tokens) {
    if (!who.sources[t.source].rule) continue;
    log_size += t.votes * std::log(t.votes + 1);
    fired += t.votes;
  }
  const auto [lead, leader] = dominance(who, prior);
  belief = model.bias;
  model.to_probabilities(belief.data());
  for (index_t t = 0; t < std::ssize(who.tokens); ++t) {
    if (!who.is_rule(t)) continue;
    const label_t v = who.tokens[t].label;
    const double narrowness = std::min(std::pow(std::exp(log_size / fired) / (who.tokens[t].votes + 10), 0.2), 3.0);
    const double usual = narrowness * vote_weight(usual_accuracy, who.classes) + (v == leader ? 2 * lead : 0);
    const double expected = logistic(std::min(usual - std::log(who.classes - 1), 12.0));
    const double base = logit(std::clamp<double>(belief[v], 1e-6, 1 - 1e-6));
    double weight = logit(expected) - base;
    for (int round = 0; round < 30 && !checks[t].empty(); ++round) {
      double right = precision_strength * expected;
      double seen = precision_strength;
      const double gain = std::exp(weight);
      for (const auto& check : checks[t]) {
        right += check[1] * check[0] * gain / (check[0] * gain + (1 - check[0]));
        seen += check[1];
      }
      weight = logit(std::min(right / seen, 1 - 1e-9)) - base;
    }
    model.set(model.table[t], v, weight);
  }
}

}  // namespace lt::weak::inline LT_TARGET::detail
