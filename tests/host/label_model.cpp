#include "lt/weak/label_model.hpp"

#include <omp.h>

#include <boost/test/unit_test.hpp>
#include <sstream>

#include "lt/weak/analysis.hpp"
#include "lt/weak/majority.hpp"
#include "lt/weak/save.hpp"
#include "support/votes.hpp"

namespace lt::test::label_model_suite {

using weak::abstain;
using weak::combine;
using weak::vote_matrix;
using labels = std::vector<label_t>;

double accuracy(const election& e) { return combine(e.votes).accuracy(e.truth); }
double majority(const election& e) { return weak::majority_vote(e.votes).accuracy(e.truth); }

bool same(const weak::soft_labels& a, const weak::soft_labels& b) {
  return std::equal(a.view().data, a.view()[a.rows()], b.view().data, b.view()[b.rows()]);
}

/// Whether each row is a distribution, or zeros if no function voted.
bool sound(const vote_matrix& votes, const weak::soft_labels& result) {
  bool all = true;
  votes.for_rows(0, votes.rows(), [&](index_t row, std::span<const label_t> cast) {
    const double sum = std::reduce(result[row].begin(), result[row].end(), 0.0);
    all &= std::ranges::count(cast, abstain) == votes.functions() ? sum == 0 : std::abs(sum - 1) < 1e-4;
  });
  return all;
}

election voters(index_t rows, index_t classes, int functions, double first = 0) {
  election e(rows, election::shares(classes, first), 1);
  for (int j = 0; j < functions; ++j) e.add_voter(e.between(0.55, 0.9), 0.8);
  return e;
}

BOOST_AUTO_TEST_SUITE(label_model)

BOOST_AUTO_TEST_CASE(one_or_two_functions_keep_their_votes) {
  for (const double first : {0.0, 0.9}) {
    for (const int functions : {1, 2}) {
      const election e = voters(500, 3, functions, first);
      const auto result = combine(e.votes);
      const auto plain = weak::majority_vote(e.votes);
      BOOST_TEST(sound(e.votes, result));
      for (index_t row = 0; row < 500; ++row) {
        BOOST_REQUIRE(result.label(row) == abstain || plain.credit(row, result.label(row)) > 0);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(unanimous_votes_stand) {
  const vote_matrix votes({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0}, 5, 3);
  BOOST_TEST(combine(votes).labels() == (labels{1, 1, 1, 1, 0}));
  BOOST_TEST(combine(votes, {.prior = {8, 2}}).labels() == (labels{1, 1, 1, 1, 0}));
}

BOOST_AUTO_TEST_CASE(a_row_without_a_vote_has_no_label) {
  const auto result = combine({{-1, -1, -1, 1, 1, -1, 0, -1, 0}, 3, 3}, {.prior = {0.8, 0.2}});
  BOOST_TEST(result.labels() == (labels{abstain, 1, 0}));
  BOOST_TEST(result[0][0] + result[0][1] == 0);
}

BOOST_AUTO_TEST_CASE(exact_copies_count_as_one) {
  for (const int functions : {1, 4}) {
    election e = voters(400, 3, functions);
    const auto alone = combine(e.votes);
    for (int copy = 0; copy < 49; ++copy) e.add_copy(0, 0);
    BOOST_TEST(same(combine(e.votes), alone));
  }
}

BOOST_AUTO_TEST_CASE(a_prior_may_be_counts) {
  const election e = voters(300, 2, 3, 0.8);
  BOOST_TEST(same(combine(e.votes, {.prior = {80, 20}}), combine(e.votes, {.prior = {0.8, 0.2}})));
  BOOST_TEST(combine(e.votes, {.prior = {80, 20}}).accuracy(e.truth) >
             combine(e.votes, {.prior = {1, 1}}).accuracy(e.truth));
  BOOST_TEST(std::ranges::count(combine(e.votes, {.prior = {1, 0}}).labels(), 1) == 0);
  BOOST_CHECK_THROW(combine(e.votes, {.prior = {1, 2, 3}}), shape_error);
  for (const double bad : {-1.0, 0.0, HUGE_VAL, std::nan("")}) {
    BOOST_CHECK_THROW(combine(e.votes, {.prior = {bad, 0}}), value_error);
  }
}

BOOST_AUTO_TEST_CASE(many_functions_and_many_classes) {
  for (const auto& [rows, classes, functions] : {std::tuple(500, 20, 300), {500, 56, 1200}, {3000, 1461, 15}}) {
    const election e = voters(rows, classes, functions);
    const auto result = combine(e.votes);
    BOOST_TEST(sound(e.votes, result));
    BOOST_TEST(result.accuracy(e.truth) > 0.99);
  }
}

BOOST_AUTO_TEST_CASE(fewer_votes_than_classes_stand) {
  BOOST_TEST(combine({{12288, 2, 2, 1, 1, 0}, 2, 3}).labels() == (labels{2, 1}));
}

BOOST_AUTO_TEST_CASE(neither_the_order_of_functions_nor_threads_matter) {
  election e = voters(20'000, 4, 8, 0.6);
  e.add_copy(0, 0.1);
  e.add_rule(1, 0.3, 0.02);
  e.add_classifier(1);
  const auto first = combine(e.votes);
  const int threads = omp_get_max_threads();
  omp_set_num_threads(threads == 1 ? 2 : 1);
  BOOST_TEST(same(combine(e.votes.subset(std::vector<index_t>{10, 3, 8, 0, 9, 1, 7, 2, 6, 5, 4})), first));
  omp_set_num_threads(threads);
}

BOOST_AUTO_TEST_CASE(it_nears_the_best_possible_and_knows_the_accuracies) {
  const std::vector truth{0.45, 0.55, 0.65, 0.75, 0.9};
  for (const double first : {0.0, 0.9}) {
    election e(first > 0 ? 8000 : 150'000, election::shares(4, first), 2);
    for (const double p : truth) e.add_voter(p);
    weak::soft_labels best(e.votes.rows(), 4);
    e.votes.for_rows(0, e.votes.rows(), [&](index_t row, std::span<const label_t> cast) {
      std::ranges::transform(e.prior, best[row].begin(), [](double p) { return static_cast<float>(p); });
      for (int j = 0; j < 5; ++j) best[row][cast[j]] *= static_cast<float>(3 * truth[j] / (1 - truth[j]));
    });
    const auto result = combine(e.votes, {.prior = first > 0 ? e.prior : std::vector<double>()});
    BOOST_TEST(result.accuracy(e.truth) > best.accuracy(e.truth) - 0.01);
    BOOST_TEST(accuracy(e) > best.accuracy(e.truth) - 0.02);
    const auto estimates = weak::estimated_accuracies(e.votes, result);
    for (int j = 0; j < 5; ++j) BOOST_TEST(std::abs(estimates[j] - truth[j]) < 0.03);
  }
}

BOOST_AUTO_TEST_CASE(hard_rows_of_a_common_class_stay_in_it) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    election e(3000, election::shares(5, 0.9), seed, 0.8);
    for (int j = 0; j < 5; ++j)
      e.add_confused(e.between(1.2, 2.9), 1, [&](label_t, label_t) { return 0.6 * e.normal(); });
    BOOST_TEST(accuracy(e) > majority(e) - 0.015);
    BOOST_TEST(combine(e.votes, {.prior = e.prior}).accuracy(e.truth) > majority(e) + 0.03);
  }
}

BOOST_AUTO_TEST_CASE(noisy_copies_do_not_outvote_the_rest) {
  for (const index_t classes : {2, 5}) {
    for (const auto& [first, noise] : {std::pair(0.0, 0.05), {0.0, 0.2}, {0.9, 0.1}}) {
      election e(3000, election::shares(classes, first), 3);
      for (const double p : {0.6, 0.7, 0.75, 0.8, 0.8}) e.add_voter(p, 0.9);
      const double without = accuracy(e);
      for (int copy = 0; copy < 10; ++copy) e.add_copy(0, noise);
      BOOST_TEST(accuracy(e) > without - 0.02);
    }
  }
}

BOOST_AUTO_TEST_CASE(neither_of_two_camps_of_copies_is_taken_for_the_truth) {
  for (const index_t classes : {4, 10}) {
    election e(3000, election::shares(classes), 5);
    e.add_voter(0.15 + 1 / static_cast<double>(classes));
    e.add_voter(0.4 + 1 / static_cast<double>(classes));
    for (const double noise : {0.05, 0.3, 0.4}) e.add_copy(0, noise);
    for (int copy = 0; copy < 4; ++copy) e.add_copy(1, 0.05);
    BOOST_TEST(accuracy(e) > majority(e) - 0.015, classes << " classes");
  }
}

BOOST_AUTO_TEST_CASE(two_independent_voters_outweigh_a_camp) {
  election e(3000, election::shares(5), 7);
  for (const double p : {0.4, 0.8, 0.8}) e.add_voter(p);
  for (int copy = 0; copy < 5; ++copy) e.add_copy(0, 0.1);
  BOOST_TEST(majority(e) < 0.45);
  BOOST_TEST(accuracy(e) > 0.78);
}

BOOST_AUTO_TEST_CASE(known_labels_show_that_the_larger_camp_is_wrong) {
  election e(2000, election::shares(5), 8);
  for (const double p : {0.4, 0.8}) e.add_voter(p);
  for (const index_t original : {0, 0, 0, 0, 1}) e.add_copy(original, 0.05);
  labels known(2000, abstain);
  std::swap_ranges(known.begin(), known.begin() + 200, e.truth.begin());
  BOOST_TEST(accuracy(e) < 0.45);
  BOOST_TEST(combine(e.votes, {.known = known}).accuracy(e.truth) > 0.77);
}

BOOST_AUTO_TEST_CASE(rules_and_their_noisy_copies_stay_near_majority_vote) {
  for (const double first : {0.0, 0.9}) {
    election independent(4000, election::shares(4, first), 4);
    election keywords = independent;
    for (label_t j = 0; j < 20; ++j) {
      const double recall = independent.between(0.1, 0.4);
      const double false_rate = recall * independent.between(0.02, 0.25);
      independent.add_rule(j % 4, recall, false_rate);
      keywords.add_keyword(j % 4, recall * 0.7, false_rate * 0.7);
    }
    const double without = accuracy(independent);
    BOOST_TEST(without > majority(independent) - 0.02);
    BOOST_TEST(accuracy(keywords) > majority(keywords) - 0.015);
    for (int copy = 0; copy < 6; ++copy) independent.add_copy(1, 0.1);
    BOOST_TEST(accuracy(independent) > without - 0.025);
  }
}

BOOST_AUTO_TEST_CASE(a_broad_rule_for_the_common_class_keeps_its_rows) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    election e(4000, election::shares(2, 0.9), seed);
    for (label_t j = 0; j < 16; ++j) {
      const label_t label = j < 2 ? j : e.below(2);
      const double recall = 0.01 * std::pow(25, e.unit());
      e.add_keyword(label, recall, recall * (1 / e.between(0.7, 0.98) - 1));
    }
    e.add_rule(e.below(2), 0.9, 0.4);
    BOOST_TEST(accuracy(e) > majority(e) - 0.1, "seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(known_labels_settle_what_votes_cannot) {
  election e(1000, election::shares(3), 5);
  e.add_voter(0.9);
  e.add_voter(0.4);
  labels known(1000, abstain);
  std::swap_ranges(known.begin(), known.begin() + 60, e.truth.begin());
  BOOST_TEST(accuracy(e) < 0.7);
  BOOST_TEST(combine(e.votes, {.known = known}).accuracy(e.truth) > 0.85);
}

BOOST_AUTO_TEST_CASE(probabilities_say_more_than_votes) {
  election e(2000, election::shares(10), 6);
  vote_matrix hard(2000, 10);
  for (int j = 0; j < 4; ++j) {
    e.add_classifier(0.8 + 0.2 * j, j % 2 == 0 ? 0.5 : 2);
    labels votes(2000);
    for (index_t row = 0; row < 2000; ++row) votes[row] = e.votes(row, j);
    hard.add_votes(votes);
  }
  BOOST_TEST(accuracy(e) > combine(hard).accuracy(e.truth) + 0.08);
}

BOOST_AUTO_TEST_CASE(new_rows_may_hold_votes_never_seen) {
  const weak::label_model model(vote_matrix({0, -1, 1, -1}, 2, 2, 3));
  BOOST_TEST(model.predict({{2, -1, -1, 1, 0, 2}, 3, 2, 3}).labels() == (labels{2, 1, 0}));
  BOOST_CHECK_THROW(model.predict({{0}, 1, 1, 3}), shape_error);
}

BOOST_AUTO_TEST_CASE(a_sparse_crowd_keeps_its_rare_class) {
  election e(2000, election::shares(2, 0.9), 1);
  e.add_crowd(1000, 3, 0.7, 0.9);
  const auto result = combine(e.votes);
  e.votes.for_votes(0, 2000, [&](index_t row, std::span<const weak::row_vote> cast) {
    const bool unanimous = cast[0].label == cast[1].label && cast[1].label == cast[2].label;
    BOOST_REQUIRE(!unanimous || result.label(row) == cast[0].label);
  });
  BOOST_TEST(mean_per_class(result, e.truth) > 0.83);
  // Under the true prior, three voters who are 80% right must all name the rare class: 94.4, and 75.2 per class.
  const auto informed = combine(e.votes, {.prior = {9, 1}});
  BOOST_TEST(informed.accuracy(e.truth) > 0.934);
  BOOST_TEST(mean_per_class(informed, e.truth) > 0.72);
}

BOOST_AUTO_TEST_CASE(a_prior_does_not_erase_a_class_that_one_function_names) {
  election rules(2000, election::shares(2, 0.95), 2);
  rules.add_rule(0, 0.3, 0.05);
  rules.add_rule(1, 0.5, 0.005);
  for (const election& e : {rules, voters(2000, 2, 1, 0.95)}) {
    const auto result = combine(e.votes, {.prior = e.prior});
    e.votes.for_votes(0, 2000, [&](index_t row, std::span<const weak::row_vote> cast) {
      BOOST_REQUIRE(cast.size() != 1 || result.label(row) == cast[0].label);
    });
  }
}

BOOST_AUTO_TEST_CASE(voters_who_share_a_bias_do_not_take_over) {
  double gain = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    election e(1000, election::shares(2, 0.8), seed);
    // Two voters call one topic of the common class rare, and two hardly ever say so.
    for (int j = 0; j < 2; ++j) {
      e.add([&](index_t row) { return e.topic[row] == 0 && e.unit() < 0.7 ? 1 : e.guess(row, 0.9); });
      e.add_confused(1, 0.85, [](label_t, label_t vote) { return vote == 0 ? 1 : 0; });
    }
    e.add_voter(0.85, 0.9);
    gain += (accuracy(e) - majority(e)) / 8;
  }
  BOOST_TEST(gain > -0.035);
}

BOOST_AUTO_TEST_CASE(a_constant_function_changes_nothing) {
  election e(1000, {0.4, 0.6}, 3);
  e.add_voter(0.94);
  e.add_confused(0.5, 1, [](label_t, label_t vote) { return 2.0 * vote; });
  const auto without = combine(e.votes);
  e.add_rule(1, 1, 1);
  BOOST_TEST(same(combine(e.votes), without));
  BOOST_TEST(mean_per_class(without, e.truth) > mean_per_class(weak::majority_vote(e.votes), e.truth) - 0.02);
  BOOST_TEST(combine(e.votes.subset(std::vector<index_t>{2})).labels() == labels(1000, 1));
}

BOOST_AUTO_TEST_CASE(cost_follows_the_votes) {
  election e(60'000, election::shares(100), 4);  // As a table, these votes would take 12 GB.
  e.add_crowd(50'000, 3, 0.6, 0.95);
  const weak::label_model model(e.votes);
  BOOST_TEST(!model.has_confusions());
  BOOST_TEST(model.predict(e.votes).accuracy(e.truth) > majority(e));
  BOOST_TEST(weak::analyse(e.votes).size() == 50'000);
}

BOOST_AUTO_TEST_CASE(it_says_what_it_fitted) {
  using weak::function_kind;
  election e(20'000, {0.6, 0.3, 0.1}, 5);
  for (const double p : {0.7, 0.8, 0.85, 0.9}) e.add_voter(p);
  e.add([&](index_t row) { return e.truth[row] == 1 && e.unit() < 0.5 ? 2 : e.truth[row]; });
  e.add_rule(2, 0.3, 0.01);
  e.add_rule(0, 1, 1);
  e.add_copy(0, 0.1);
  e.add_copy(1, 0);
  const weak::label_model model(e.votes);
  const auto fitted = model.functions();
  BOOST_TEST((fitted[2].kind == function_kind::voter && fitted[5].kind == function_kind::rule));
  BOOST_TEST((fitted[6].kind == function_kind::constant && fitted[8].kind == function_kind::copy));
  BOOST_TEST((fitted[1].power == 1 && fitted[8].power == 0));
  BOOST_TEST(std::abs(fitted[0].power + fitted[7].power - 1) < 0.15);
  BOOST_TEST(std::abs(fitted[2].weight - std::log(2 * 0.85 / 0.15)) < 0.1);
  for (int y = 0; y < 3; ++y) BOOST_TEST(std::abs(model.class_shares()[y] - e.prior[y]) < 0.01);
  const std::vector planted{1.0, 0.0, 0.0, /**/ 0.0, 0.5, 0.5, /**/ 0.0, 0.0, 1.0};
  for (int i = 0; i < 9; ++i) BOOST_TEST(std::abs(model.confusion(4)[i] - planted[i]) < 0.03);
  BOOST_TEST(model.confusion(8).empty());
  BOOST_TEST(model.rows_fitted() == 20'000);
}

BOOST_AUTO_TEST_CASE(a_saved_model_predicts_the_same_bits) {
  election e = voters(300, 3, 3, 0.6);
  e.add_rule(1, 0.3, 0.02);
  e.add_classifier(1);
  e.add_copy(0, 0);
  for (const std::vector<double>& prior : {std::vector<double>(), {3, 1, 0}}) {
    const weak::label_model model(e.votes, {.prior = prior});
    std::stringstream stream;
    weak::save(model, stream);
    const std::string text = stream.str();
    const weak::label_model loaded = weak::load_label_model(stream);
    BOOST_TEST(same(loaded.predict(e.votes), model.predict(e.votes)));
    BOOST_TEST(loaded.confusion(1) == model.confusion(1));
    for (std::size_t at = 0; at + 1 < text.size(); at += 7) {
      for (const std::string& bad : {text.substr(0, at), text.substr(0, at) + " nan " + text.substr(at)}) {
        std::istringstream damaged(bad);
        BOOST_CHECK_THROW(weak::load_label_model(damaged), value_error);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(options_keep_their_known_labels) {
  const weak::label_model_options options{.known = labels(100, 1)};
  BOOST_TEST(std::ranges::count(options.known, 1) == 100);
}

BOOST_AUTO_TEST_CASE(any_small_matrix_gives_distributions) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    election e(static_cast<index_t>(seed * seed % 61),
               election::shares(2 + static_cast<index_t>(seed % 5), seed % 3 == 0 ? 0.9 : 0), seed);
    for (label_t left = e.below(9); left > 0; --left) {
      const label_t kind = e.below(5);
      if (kind == 0) e.add_rule(e.below(e.classes()), e.below(3) / 2.0, e.below(3) / 2.0);
      if (kind == 1) e.add_classifier(e.between(0, 3));
      if (kind == 2 && e.votes.functions() > 0) e.add_copy(0, e.below(2) * 0.1);
      if (kind > 2) e.add_voter(e.below(4) / 3.0, e.unit());
    }
    weak::label_model_options options;
    if (e.below(3) == 0) options.known = e.truth;
    if (e.below(3) == 0) options.prior = e.prior;
    if (!options.prior.empty() && e.below(2) == 0) options.prior[0] = 0;
    BOOST_TEST(sound(e.votes, combine(e.votes, options)), "seed " << seed);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::label_model_suite
