#pragma once

// The stages in which the default label model is fitted.

#include <vector>

#include "lt/weak/model/rules.hpp"
#include "lt/weak/model/voters.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// Majority vote, as sure as two independent voters would be.
inline evidence equal_votes(const roster& who) {
  evidence model(std::ssize(who.tokens), who.classes);
  const double weight = 2 * vote_weight(usual_accuracy, who.classes) / static_cast<double>(who.sources.size());
  for (index_t t = 0; t < std::ssize(who.tokens); ++t) model.set(model.table[t], who.tokens[t].label, weight);
  return model;
}

class fitting {
 public:
  /// `prior` is empty or sums to 1. `powers` has the exponent of each source's likelihood.
  fitting(const roster& who, const ballots& rows, std::vector<double> powers, std::vector<double> prior)
      : who_(who),
        rows_(rows),
        given_(std::move(prior)),
        voters_(who, std::move(powers)),
        model_(tokens(), who.classes) {
    if (voters_.independent() > 0) fit_voters(rows.of_voters(who));
    if (std::ranges::any_of(who.sources, &source::rule)) fit_rules();
    for (index_t y = 0; y < std::ssize(given_); ++y) {
      if (given_[y] == 0) model_.set(model_.bias.data(), y, impossible);
    }
  }

  evidence result() && { return std::move(model_); }

 private:
  index_t tokens() const { return std::ssize(who_.tokens); }

  /// Agreement tells who is right only among three or more.
  bool voters_suffice() const { return voters_.independent() > 2.5; }

  /// Expectation-maximisation, until the likelihood settles or after about the same work whatever the size.
  template <class Step>
  void iterate(const ballots& rows, tally& counts, const evidence& model, index_t most, const Step& maximise) const {
    const index_t work = (rows.votes() + 20 * tokens()) * model.table.width + 1;
    double before = -HUGE_VAL;
    for (index_t round = 0; round < std::clamp<index_t>((index_t{1} << 32) / work, 4, most); ++round) {
      const double likelihood = counts.count(model);
      maximise();
      if (round > 2 && std::abs(likelihood - before) < 1e-6 * rows.weight()) break;
      before = likelihood;
    }
  }

  void learn_accuracies(const tally& counts, evidence& model) {
    voters_.learn_accuracies(counts);
    voters_.write_accuracies(model);
  }

  /// Sets the bias. Known labels are often collected evenly over the classes, so they say little about the prior.
  void learn_prior(const tally& counts, bool even, evidence& model) const {
    std::vector<double> of_classes(who_.classes, 1);
    std::vector<double> of_levels(model.levels);
    for (index_t y = 0; y < who_.classes && !even; ++y) {
      of_classes[y] = counts.unknown_rows()[y] + 0.01 * counts.known_rows()[y] + 2;
    }
    for (index_t level = 0; level < model.levels; ++level) of_levels[level] = counts.rows_at_level(level);
    const double least = 5 + 0.007 * std::reduce(of_levels.begin(), of_levels.end());
    for (double& rows : of_levels) rows += least;
    model.set_prior(given_.empty() ? normalised(of_classes) : given_, normalised(of_levels));
  }

  /// Whether the classes are about equally common, by the prior or else by the present beliefs. Unsure beliefs look
  /// more even than the classes are, which their sharpness corrects.
  bool looks_even(const ballots& rows, const tally& counts) const {
    const double even = 1 / static_cast<double>(who_.classes);
    double distance = 0;
    for (index_t y = 0; y < who_.classes; ++y) {
      distance += std::abs((given_.empty() ? counts.rows_of_class(y) / rows.weight() : given_[y]) - even) / 2;
    }
    double sharpness = 0;
    floats belief(model_.table.width);
    for (index_t i = 0; i < rows.size(); ++i) {
      model_.logits(rows[i].tokens, belief.data());
      model_.to_probabilities(belief.data());
      sharpness += rows[i].weight * std::transform_reduce(belief.begin(), belief.end(), belief.begin(), 0.0F);
    }
    return distance < 0.15 * (given_.empty() ? (sharpness / rows.weight() - even) / (1 - even) : 1);
  }

  void fit_voters(const ballots& rows) {
    voters_.write_accuracies(model_);
    if (rows.size() == 0) return;
    bool even = false;
    {
      tally counts(rows, tokens(), model_);
      iterate(rows, counts, model_, 10, [&] { learn_accuracies(counts, model_); });
      const auto classes = static_cast<double>(who_.classes);
      const double labelled = std::reduce(counts.known_rows(), counts.known_rows() + who_.classes, 0.0);
      if (who_.votes() < classes || (!voters_suffice() && labelled < 2 * classes)) {
        let_votes_stand();
        return;
      }
      even = looks_even(rows, counts);
    }
    // An even prior stays fixed: learning it would gain little, and lets the classes drift from their names.
    if (!even && voters_.independent() > 3.5 && tokens() * who_.classes <= index_t{1} << 22) {
      model_ = evidence(tokens(), who_.classes, decltype(level_powers)::size);
      voters_.write_accuracies(model_);
    }
    tally counts(rows, tokens(), model_);
    iterate(rows, counts, model_, 200, [&] {
      voters_.learn_confusions(counts, model_);
      learn_prior(counts, even, model_);
    });
  }

  /// Majority vote, in which a class that is known to be rarer, or is named far less often, loses ties.
  void let_votes_stand() {
    voters_.make_equal();
    voters_.write_accuracies(model_);
    const std::vector<double> shares = given_.empty() ? who_.shares() : given_;
    const double top = std::ranges::max(shares);
    for (index_t y = 0; y < who_.classes; ++y) {
      if (!given_.empty() || 3 * shares[y] < top) model_.set(model_.bias.data(), y, 0.3 * (shares[y] / top - 1));
    }
  }

  /// Rules that people write share words and exclude each other, and a model that takes them for independent then does
  /// far worse than majority vote. So that model has to pass a test.
  void fit_rules() {
    add_rules_cautiously(who_, rows_, given_, model_);
    if (voters_suffice() || tokens() < 5) return;
    evidence joint = model_;
    tally counts(rows_, tokens(), joint);
    iterate(rows_, counts, joint, 300, [&] {
      learn_accuracies(counts, joint);
      learn_prior(counts, false, joint);
      learn_rates(who_, counts, joint);
    });
    if (explains_overlaps(who_, rows_, counts) && keeps_commonest_class(who_, rows_, joint)) model_ = std::move(joint);
  }

  const roster& who_;
  const ballots& rows_;
  std::vector<double> given_;
  voter_model voters_;
  evidence model_;
};

}  // namespace lt::weak::inline LT_TARGET::detail
