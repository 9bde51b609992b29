#include "lt/scene/recall.hpp"

#include <bitset>
#include <boost/math/distributions/beta.hpp>
#include <boost/test/unit_test.hpp>
#include <map>
#include <set>

#include "lt/core/random.hpp"

namespace lt::test::recall_suite {

using scene::graph;
using scene::relation;

/// `count` entities of label 0, far apart.
graph spread(int count, std::vector<relation> relations) {
  graph g{.relations = std::move(relations)};
  for (int i = 0; i < count; ++i) g.entities.push_back({0, {100.0 * i, 0, 100.0 * i + 9, 9}});
  return g;
}

scene::recall_report score(const std::vector<std::pair<graph, graph>>& images, label_t predicates,
                           const scene::recall_options& options = {},
                           const std::optional<scene::training_statistics>& training = {}) {
  scene::recall_scorer scorer(predicates, options, training);
  for (const auto& [truth, predicted] : images) scorer.add(truth, predicted);
  return scorer.report();
}

/// Few labels, places and scores, so that ties, duplicates and near misses are common.
graph random_graph(random_key key, int most_relations) {
  std::uint64_t position = 0;
  const auto below = [&](int n) { return static_cast<int>(philox(key, position++)[0] % n); };
  graph g;
  const int count = 1 + below(5);
  for (int i = 0; i < count; ++i) {
    const double x = 2 * below(4);
    g.entities.push_back({below(2), {x, 0, x + 8, 8}});
  }
  for (int i = below(most_relations); i > 0; --i) {
    g.relations.push_back({below(count), below(3), below(count), 0.25 * below(4)});
  }
  return g;
}

/// The box around a relation's two ends in a `random_graph`, as the set of its pixel columns.
std::bitset<16> columns(const graph& g, const relation& r) {
  const auto [left, right] = std::minmax(g.entities[r.subject].bounds.x1, g.entities[r.object].bounds.x1);
  std::bitset<16> covered;
  for (int x = static_cast<int>(left); x <= right + 8; ++x) covered.set(x);
  return covered;
}

/// R@K and mR@K straight from their definitions.
std::pair<double, double> by_definition(const std::vector<std::pair<graph, graph>>& images, index_t k, bool constrained,
                                        bool phrases = false) {
  std::map<label_t, std::vector<double>> recalls;  // Under -1, of all predicates together.
  for (const auto& [truth, predicted] : images) {
    std::vector<relation> ranked = predicted.relations;
    std::ranges::stable_sort(ranked, std::greater{}, &relation::score);
    std::vector<relation> kept;
    std::set<std::pair<int, int>> pairs;
    for (const relation& r : ranked) {
      if (std::ssize(kept) < k && (pairs.emplace(r.subject, r.object).second || !constrained)) kept.push_back(r);
    }
    std::map<label_t, std::pair<double, double>> tally;
    for (const relation& row : truth.relations) {
      bool hit = false;
      for (const relation& r : kept) {
        // Boxes 9 wide overlap by half when they are at most 3 apart.
        const auto same = [](const scene::entity& a, const scene::entity& b) {
          return a.label == b.label && std::abs(a.bounds.x1 - b.bounds.x1) <= 3;
        };
        if (phrases) {
          const auto a = columns(truth, row);
          const auto b = columns(predicted, r);
          hit |= scene::triplet(truth, row) == scene::triplet(predicted, r) && 2 * (a & b).count() >= (a | b).count();
          continue;
        }
        hit |= r.predicate == row.predicate && same(truth.entities[row.subject], predicted.entities[r.subject]) &&
               same(truth.entities[row.object], predicted.entities[r.object]);
      }
      for (const label_t p : {-1, row.predicate}) tally[p] = {tally[p].first + hit, tally[p].second + 1};
    }
    for (const auto& [p, counts] : tally) recalls[p].push_back(counts.first / counts.second);
  }
  const auto mean = [&](label_t p) {
    return std::accumulate(recalls[p].begin(), recalls[p].end(), 0.0) / static_cast<double>(recalls[p].size());
  };
  return {mean(-1), (mean(0) + mean(1) + mean(2)) / 3};
}

BOOST_AUTO_TEST_SUITE(recall, *boost::unit_test::tolerance(1e-12))

BOOST_AUTO_TEST_CASE(agrees_with_the_definition) {
  std::vector<std::pair<graph, graph>> images;
  images.reserve(400);
  for (std::uint64_t i = 0; i < 400; ++i) images.emplace_back(random_graph({i, 0}, 8), random_graph({i, 1}, 40));
  const scene::recall_report report = score(images, 3, {.ks = {5, 1, 20}});
  for (const scene::recall_at& at : report.at) {
    const auto [r, mean_r] = by_definition(images, at.k, true);
    const auto [ng_r, ng_mean_r] = by_definition(images, at.k, false);
    BOOST_TEST(at.recall == r);
    BOOST_TEST(at.mean_recall == mean_r);
    BOOST_TEST(at.f == 2 / (1 / r + 1 / mean_r));
    BOOST_TEST(at.ng_recall == ng_r);
    BOOST_TEST(at.ng_mean_recall == ng_mean_r);
    const auto [phrase_r, phrase_mean_r] = by_definition(images, at.k, true, true);
    BOOST_TEST(at.phrase_recall == phrase_r);
    BOOST_TEST(at.phrase_mean_recall == phrase_mean_r);
    BOOST_TEST((!at.pair_accuracy && !at.intervals));
  }
}

BOOST_AUTO_TEST_CASE(images_weigh_alike_and_absent_classes_count_zero) {
  const graph one = spread(2, {{0, 0, 1}});
  const graph nine = spread(2, std::vector<relation>(9, {0, 1, 1}));
  const scene::recall_report report = score({{one, one}, {nine, one}, {spread(2, {}), one}}, 4);
  BOOST_TEST(report.images == 2);
  BOOST_TEST(report.at_k(50).recall == 0.5);
  BOOST_TEST(report.at_k(50).mean_recall == 0.25);
  BOOST_TEST(report.at_k(50).per_class == (std::vector<double>{1, 0, 0, 0}));
  BOOST_TEST(report.true_rows == (std::vector<index_t>{1, 9, 0, 0}));
  BOOST_TEST((!report.at_k(50).zero_shot && !report.at_k(50).head));
}

BOOST_AUTO_TEST_CASE(overlap_adds_one_and_half_is_enough) {
  BOOST_TEST(scene::overlap({0, 0, 9, 9}, {0, 0, 9, 4}) == 0.5);
  BOOST_TEST(scene::overlap({3, 3, 3, 3}, {3, 3, 3, 3}) == 1.0);
  BOOST_TEST(scene::overlap({0, 0, 1, 1}, {5, 5, 6, 6}) == 0.0);
  const graph truth = spread(2, {{0, 0, 1}});
  for (const auto& [bottom, expected] : {std::pair{4.0, 1.0}, {3.99, 0.0}}) {
    graph predicted = truth;
    predicted.entities[1].bounds.y2 = bottom;
    const scene::recall_report report = score({{truth, predicted}}, 1);
    BOOST_TEST(report.at[0].recall == expected);
    BOOST_TEST(!report.entity_accuracy);
  }
}

BOOST_AUTO_TEST_CASE(an_unknown_predicate_takes_a_place_and_a_null_one_does_not) {
  const graph truth = spread(2, {{0, 0, 1}, {1, scene::unlabelled, 0}});
  BOOST_TEST(score({{truth, spread(2, {{0, 9, 1}, {0, 0, 1}})}}, 1).at[0].recall == 0.0);
  BOOST_TEST(score({{truth, spread(2, {{0, scene::unlabelled, 1}, {0, 0, 1}})}}, 1).at[0].recall == 1.0);
}

BOOST_AUTO_TEST_CASE(an_image_without_predictions_scores_0_unless_it_has_nothing_to_recall) {
  const graph truth = spread(2, {{0, 0, 1}});
  const scene::recall_report report = score({{truth, truth}, {truth, {}}, {spread(5, {}), {}}}, 1);
  BOOST_TEST(report.images_without_predictions == 1);
  BOOST_TEST(report.at[0].recall == 0.5);
  BOOST_TEST(report.at[0].mean_recall == 0.5);
  BOOST_TEST(report.entity_accuracy.value_or(-1) == 0.5);
}

BOOST_AUTO_TEST_CASE(given_labels_have_no_accuracy) {
  const graph truth = spread(10, {{0, 0, 1}});
  BOOST_TEST(!score({{truth, truth}}, 1).entity_accuracy);
  graph scored = truth;
  scored.entities[3].score = 0.9;
  BOOST_TEST(score({{truth, scored}}, 1).entity_accuracy.value_or(-1) == 1.0);
  graph mistaken = truth;
  mistaken.entities[3].label = 1;
  BOOST_TEST(score({{truth, mistaken}}, 1).entity_accuracy.value_or(-1) == 0.9);
}

BOOST_AUTO_TEST_CASE(the_graph_constraint_keeps_each_pairs_best_among_any_number_of_boxes) {
  scene::graph_constraint constraint;
  for (const int boxes : {1, 8, 64, 2000}) {
    graph g = spread(boxes, {});
    std::map<std::pair<int, int>, const relation*> expected;
    for (std::uint64_t i = 0; i < 3000; ++i) {
      const auto words = philox({7}, i);
      const auto end = [&](int w) { return static_cast<int>(words[w] % 60 * 32 % boxes + words[w] / 60 % 2) % boxes; };
      g.relations.push_back({end(0), 0, end(1), static_cast<double>(words[2] % 4)});
    }
    for (const relation& r : g.relations) {
      const relation*& best = expected[{r.subject, r.object}];
      if (best == nullptr || r.score > best->score) best = &r;
    }
    const auto kept = constraint(g, scene::labelled_relations(g));
    BOOST_TEST(kept.size() == expected.size());
    BOOST_TEST(std::ranges::all_of(kept, [&](const relation* r) { return expected[{r->subject, r->object}] == r; }));
  }
}

BOOST_AUTO_TEST_CASE(thirds_of_fifty_are_16_17_17) {
  // Predicate p has p training rows, so 0 is unseen. The rarest of each third is recalled.
  scene::training_statistics training;
  std::vector<std::pair<graph, graph>> images;
  for (label_t p = 0; p < 50; ++p) {
    training.add(spread(2, std::vector<relation>(p, {0, p, 1})));
    images.emplace_back(spread(2, {{0, p, 1}}), spread(2, {{0, p, p % 17 == 0}}));
  }
  const scene::recall_at at = score(images, 50, {}, training).at[0];
  BOOST_TEST(at.head.value_or(-1) == 1.0 / 16);
  BOOST_TEST(at.middle.value_or(-1) == 1.0 / 17);
  BOOST_TEST(at.tail.value_or(-1) == 1.0 / 17);
  BOOST_TEST(at.zero_shot.value_or(-1) == 1.0);
}

BOOST_AUTO_TEST_CASE(a_phrase_may_swap_its_ends_but_not_its_labels) {
  const graph truth = spread(3, {{0, 0, 1}});
  const scene::recall_at swapped = score({{truth, spread(3, {{1, 0, 0}})}}, 2).at[0];
  BOOST_TEST(swapped.recall == 0.0);
  BOOST_TEST(swapped.phrase_per_class == (std::vector<double>{1, 0}));
  BOOST_TEST(score({{truth, spread(3, {{1, 0, 2}})}}, 2).at[0].phrase_recall == 0.0);
  graph renamed = truth;
  renamed.entities[1].label = 1;
  BOOST_TEST(score({{truth, renamed}}, 2).at[0].phrase_recall == 0.0);
}

BOOST_AUTO_TEST_CASE(pair_accuracy_is_pooled_and_needs_annotated_pairs) {
  const graph one = spread(3, {{0, 0, 1}});
  const graph three = spread(3, {{0, 0, 1}, {0, 1, 1}, {1, 1, 2}, {2, scene::unlabelled, 0}});
  const graph ranked = spread(3, {{2, 0, 0, 0.9}, {0, 0, 1, 0.8}, {0, 1, 1, 0.7}, {1, 1, 2, 0.6}});
  const scene::recall_report report = score({{one, one}, {three, ranked}, {one, {}}}, 2, {.ks = {1, 2, 3}});
  BOOST_TEST(report.annotated_pairs_only);
  for (const scene::recall_at& at : report.at)
    BOOST_TEST(at.pair_accuracy.value_or(-1) == static_cast<double>(at.k) / 5);

  graph moved = one;
  moved.entities[2].bounds.x2 += 2;
  for (const auto& other : {std::pair{one, spread(3, {{1, 0, 0}})}, {one, moved}, {spread(3, {}), one}}) {
    BOOST_TEST(!score({other, {one, one}}, 2).at[0].pair_accuracy);
  }
  BOOST_TEST(!score({{one, {}}}, 2).annotated_pairs_only);
}

// With h hits among n images of one row each, a resample's recall follows Beta(h, n - h).
BOOST_AUTO_TEST_CASE(intervals_follow_the_beta_distribution) {
  // Predicate 0 is hit in 12 of 40 images, at K = 2 but not at 1; predicate 1 in its only image; 2 never occurs.
  std::vector<std::pair<graph, graph>> images{{spread(2, {{0, 1, 1}}), spread(2, {{0, 1, 1}})}};
  for (int i = 0; i < 40; ++i)
    images.emplace_back(spread(2, {{0, 0, 1}}), spread(2, {{1, 0, 0}, {0, i < 12 ? 0 : 2, 1}}));
  const auto report = score(images, 3, {.ks = {1, 2}, .bootstrap = {{.resamples = 20001, .confidence = 0.9}}});
  const auto first = report.at[0].intervals.value_or(scene::recall_intervals{});
  const auto second = report.at[1].intervals.value_or(scene::recall_intervals{});
  using beta = boost::math::beta_distribution<>;
  for (const auto& [end, share] : {std::pair{&scene::interval::low, 0.05}, {&scene::interval::high, 0.95}}) {
    constexpr double error = 0.0062;  // Four standard errors of a 5% share.
    BOOST_TEST(std::abs(cdf(beta(13, 28), second.recall.*end) - share) < error);
    BOOST_TEST(std::abs(cdf(beta(12, 28), 3 * second.mean_recall.*end - 1) - share) < error);
    BOOST_TEST(std::abs(cdf(beta(1, 40), first.recall.*end) - share) < error);
    BOOST_TEST((first.mean_recall.*end) == 1.0 / 3);
    BOOST_TEST((first.f.*end) == 2 / (1 / first.recall.*end + 3));
  }
}

BOOST_AUTO_TEST_CASE(intervals_cover_the_population_as_often_as_they_say) {
  // Images have rows of predicates 0, 0 and 1, of which the last is hit with chance 0.3, and the others both with 0.7.
  const graph truth = spread(3, {{0, 0, 1}, {1, 0, 2}, {2, 1, 0}});
  constexpr double recall = (0.7 + 0.7 + 0.3) / 3;
  int covered[3] = {};
  for (std::uint64_t trial = 0; trial < 400; ++trial) {
    scene::recall_scorer scorer(2, {.ks = {3}, .bootstrap = {{.resamples = 201, .seed = trial, .confidence = 0.8}}});
    for (std::uint64_t i = 0; i < 60; ++i) {
      const label_t common = random_unit({trial, 1000}, i) < 0.7 ? 0 : 1;
      const label_t rare = random_unit({trial, 1001}, i) < 0.3 ? 1 : 0;
      scorer.add(truth, spread(3, {{0, common, 1}, {1, common, 2}, {2, rare, 0}}));
    }
    const auto found = scorer.report().at[0].intervals.value_or(scene::recall_intervals{});
    const auto holds = [](scene::interval range, double value) { return range.low <= value && value <= range.high; };
    covered[0] += holds(found.recall, recall);
    covered[1] += holds(found.mean_recall, 0.5);
    covered[2] += holds(found.f, 2 / (1 / recall + 2));
  }
  for (const int count : covered) BOOST_TEST(std::abs(count - 320) < 32);  // Four standard errors.
}

BOOST_AUTO_TEST_CASE(bad_graphs_throw_and_count_nothing) {
  BOOST_CHECK_THROW(scene::recall_scorer(0), value_error);
  BOOST_CHECK_THROW(scene::recall_scorer(1, {.ks = {0}}), value_error);
  BOOST_CHECK_THROW(scene::recall_scorer(1, {.bootstrap = {{.resamples = 1}}}), value_error);
  BOOST_CHECK_THROW(scene::recall_scorer(1, {.bootstrap = {{.confidence = 95}}}), value_error);
  scene::recall_scorer scorer(1);
  const graph good = spread(2, {{0, 0, 1}});
  graph unnamed = good;
  unnamed.entities[0].label = scene::unlabelled;
  for (const graph& bad : {spread(2, {{0, 0, 2}}), spread(2, {{0, 0, 1, NAN}}), unnamed}) {
    BOOST_CHECK_THROW(scorer.add(good, bad), value_error);
    BOOST_CHECK_THROW(scorer.add(bad, good), value_error);
  }
  BOOST_CHECK_THROW(scorer.add(spread(2, {{0, 1, 1}}), good), value_error);
  BOOST_TEST(scorer.report().images == 0);
  BOOST_CHECK_THROW(scorer.report().at_k(7), value_error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::recall_suite
