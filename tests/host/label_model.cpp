#include "lt/weak/label_model.hpp"

#include <omp.h>

#include <boost/test/unit_test.hpp>

#include "lt/weak/analysis.hpp"
#include "lt/weak/majority.hpp"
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
    BOOST_TEST(without > majority(independent) - 0.025);
    BOOST_TEST(accuracy(keywords) > majority(keywords) - 0.025);
    for (int copy = 0; copy < 6; ++copy) independent.add_copy(1, 0.1);
    BOOST_TEST(accuracy(independent) > without - 0.04);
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
