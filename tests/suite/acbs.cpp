#include "lt/acbs.hpp"

#include <string>

#include "support/backend.hpp"
#include "support/values.hpp"

namespace lt::test::acbs_suite {

/// Rows around one corner of a simplex for each class, overlapping enough that a prior matters.
struct blobs {
  std::vector<label_t> labels;
  std::vector<float> values;
  test_matrix<float> features;

  blobs(const std::vector<index_t>& counts, std::uint64_t seed) {
    const auto classes = std::ssize(counts);
    for (label_t c = 0; c < classes; ++c) labels.insert(labels.end(), counts[c], c);
    values = random_values<float>(std::ssize(labels) * classes, seed, -0.7, 0.7);
    for (index_t i = 0; i < std::ssize(labels); ++i) values[i * classes + labels[i]] += 1;
    features = test_matrix<float>(std::ssize(labels), classes, values);
  }

  labelled<float, backend> data() const { return {features, labels}; }

  double recall(const linear_classifier<float, backend>& classifier, label_t c) const {
    const auto predicted = to_host(classifier.predict(features));
    double hits = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) hits += labels[i] == c && predicted[i] == c;
    return hits / static_cast<double>(std::ranges::count(labels, c));
  }
};

struct linked {
  blobs relations{{200, 20, 6}, 1};
  blobs entities{{5, 150, 30}, 2};
  std::vector<int> ends;
  acbs_options options{.rounds = 2, .p_steps = 15, .e_steps = 15, .per_entity = 5, .learning_rate = 0.1};

  linked() {
    for (int i = 0; i < 2 * 226; ++i) ends.push_back(i * 7 % 185);
  }
  auto run() const { return acbs(relations.data(), entities.data(), ends, options); }
};

/// Draws one row for ever.
struct stuck_sampler {
  index_t row;
  void fill(vector_view<index_t, backend> rows) const { lt::fill(rows, row); }
};

BOOST_AUTO_TEST_SUITE(training)

BOOST_AUTO_TEST_CASE(adam_follows_its_definition) {
  auto expected = random_values<double>(37, 1);
  test_buffer<double> values(expected);
  adam<double, backend> optimiser(37, {.learning_rate = 0.1, .weight_decay = 0.01});
  std::vector<double> m(37);
  std::vector<double> v(37);
  for (int t = 1; t <= 4; ++t) {
    const auto g = random_values<double>(37, 10 + t);
    const double rate = t < 3 ? 0.1 : 0.05;
    optimiser.set_learning_rate(rate);
    optimiser.step(values.view(), test_buffer<double>(g).view());
    for (int i = 0; i < 37; ++i) {
      m[i] = 0.9 * m[i] + 0.1 * g[i];
      v[i] = 0.999 * v[i] + 0.001 * g[i] * g[i];
      const double change = m[i] / (1 - std::pow(0.9, t)) / (std::sqrt(v[i] / (1 - std::pow(0.999, t))) + 1e-8);
      expected[i] -= rate * (change + 0.01 * expected[i]);
    }
  }
  BOOST_TEST(all_close(to_host(values), expected, 1e-12));
}

BOOST_AUTO_TEST_CASE(sgd_follows_its_definition_and_a_set_flag_stops_it) {
  test_buffer<double> values(std::vector<double>{1, -2});
  const test_buffer<double> gradient(std::vector<double>{0.5, 1});
  const test_buffer<std::int32_t> flag(std::vector<std::int32_t>{1});
  sgd<double, backend> optimiser(2, {.learning_rate = 0.1, .momentum = 0.5, .weight_decay = 0.1});
  optimiser.step(values.view(), gradient.view());  // Velocities 0.6 and 0.8.
  optimiser.step(values.view(), gradient.view(), flag.data());
  optimiser.step(values.view(), gradient.view());  // 0.894 and 1.192.
  BOOST_TEST(all_close(to_host(values), std::vector<double>{0.8506, -2.1992}, 1e-12));
  BOOST_CHECK_THROW(optimiser.set_learning_rate(-1), value_error);
  BOOST_CHECK_THROW(optimiser.step(values.view().slice(0, 1), gradient.view()), shape_error);
}

BOOST_AUTO_TEST_CASE(alternate_gives_each_phase_its_own_stream_in_turn) {
  uniform_sampler<backend> a(10, {.seed = 1});
  uniform_sampler<backend> b(20, {.seed = 2});
  uniform_sampler<backend> c(30, {.seed = 3});
  std::string order;
  std::vector<index_t> drawn;
  std::vector<double> progress;
  const auto keep = [&](auto rows, schedule_point at) {
    order += 'b';
    progress.push_back(at.progress);
    for (const index_t row : to_host(rows)) drawn.push_back(row);
  };
  alternate(2, phase{a, 1, [&](auto) { order += 'a'; }}, phase{b, 2, keep, 3},
            phase{c, 1, [&](auto) { order += 'c'; }});
  BOOST_TEST(order == "abbcabbc");
  BOOST_TEST(progress == (std::vector<double>{0, 0.25, 0.5, 0.75}));
  BOOST_TEST(drawn == to_host(uniform_sampler<backend>(20, {.seed = 2}).next(12)));
}

BOOST_FIXTURE_TEST_CASE(acbs_learns_both_tails_and_repeats_itself, linked) {
  std::vector<acbs_round> rounds;
  options.on_round = [&](const acbs_round& round) { rounds.push_back(round); };
  const auto heads = run();
  BOOST_TEST(relations.recall(heads.predicate, 2) > 0.8);
  BOOST_TEST(entities.recall(heads.entity, 0) >= 0.8);
  BOOST_TEST(entities.recall(heads.teacher, 0) < entities.recall(heads.entity, 0));
  BOOST_REQUIRE(rounds.size() == 2U);
  BOOST_TEST(rounds[1].p_loss < rounds[0].p_loss);
  BOOST_TEST(to_host(run().entity.parameters()) == to_host(heads.entity.parameters()));
  BOOST_TEST(to_host(p_steps(relations.data(), options).parameters()) == to_host(heads.predicate.parameters()));
}

BOOST_FIXTURE_TEST_CASE(strong_distillation_makes_the_student_follow_the_teacher, linked) {
  const auto agreement = [&](double alpha) {
    options.alpha = alpha;
    const auto heads = run();
    const auto student = to_host(heads.entity.predict(entities.features));
    const auto teacher = to_host(heads.teacher.predict(entities.features));
    return std::inner_product(student.begin(), student.end(), teacher.begin(), 0, std::plus{}, std::equal_to{});
  };
  const int alone = agreement(0);
  const int taught = agreement(50);
  BOOST_TEST(taught > alone);
  BOOST_TEST(taught > 175);
}

BOOST_FIXTURE_TEST_CASE(acbs_takes_other_samplers_and_losses, linked) {
  const auto heads = acbs(relations.data(), entities.data(), ends, options,
                          acbs_parts{.predicate_sampler = stuck_sampler{225}, .predicate_loss = focal{}});
  BOOST_TEST(relations.recall(heads.predicate, 2) == 1);
  BOOST_TEST(relations.recall(heads.predicate, 1) < relations.recall(run().predicate, 1) - 0.2);
}

BOOST_FIXTURE_TEST_CASE(acbs_names_bad_input, linked) {
  BOOST_CHECK_THROW((labelled{relations.features, entities.labels}), shape_error);
  BOOST_CHECK_THROW((labelled{relations.features, std::vector<int>(226, -2)}), value_error);
  BOOST_CHECK_THROW((labelled{relations.features, relations.labels, 2}), value_error);
  options.temperature = 0;
  BOOST_CHECK_THROW(run(), value_error);
  options.temperature = 1;
  ends.back() = 185;
  BOOST_CHECK_THROW(run(), value_error);
  ends.pop_back();
  BOOST_CHECK_THROW(run(), shape_error);
  ends.push_back(0);
  relations.values.back() = NAN;
  relations.features = test_matrix<float>(226, 3, relations.values);
  BOOST_CHECK_THROW(run(), divergence_error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::acbs_suite
