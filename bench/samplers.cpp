// Each benchmark is named KIND/ROWS/CLASSES/BATCH, and an iteration is one batch. samplers.py pairs them with peers.

#include "lt/samplers.hpp"

#include <absl/random/discrete_distribution.h>
#include <benchmark/benchmark.h>

#include <boost/random/discrete_distribution.hpp>
#include <boost/random/xoshiro.hpp>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

namespace {

using lt::index_t;
using batch_call = std::function<void(lt::vector_view<index_t>)>;

/// Long-tailed labels in no order, the commonest class 100 times as likely as the rarest, and weights that balance
/// them.
struct data {
  index_t rows = 0;
  index_t classes = 0;
  std::vector<std::int32_t> labels;
  std::vector<double> weights;
  std::vector<index_t> offsets;  ///< Eight rows make an image.

  data() = default;
  data(index_t row_count, index_t class_count) : rows(row_count), classes(class_count), labels(rows), weights(rows) {
    std::vector<double> shares(classes);
    for (index_t c = 0; c < classes; ++c)
      shares[c] = std::pow(0.01, static_cast<double>(c) / static_cast<double>(classes - 1));
    std::ranges::copy(lt::weighted_sampler(shares).next(rows), labels.begin());
    std::vector<double> counts(classes);
    for (const auto label : labels) ++counts[label];
    for (index_t row = 0; row < rows; ++row) weights[row] = 1 / counts[labels[row]];
    for (index_t row = 0; row <= rows; row += 8) offsets.push_back(row);
  }
};

template <class Sampler>
batch_call ours(Sampler sampler) {
  return [sampler = std::move(sampler)](lt::vector_view<index_t> rows) mutable { sampler.fill(rows); };
}

/// Both libraries draw faster from this engine than from the Mersenne twister or Abseil's own.
template <class Distribution>
batch_call peer(const data& d) {
  return [table = Distribution(d.weights.begin(), d.weights.end()),
          engine = boost::random::xoshiro256pp()](lt::vector_view<index_t> rows) mutable {
    for (index_t i = 0; i < rows.size; ++i) rows[i] = table(engine);
  };
}

/// Times the construction of what `make` returns.
template <class Make>
batch_call building(Make make) {
  return [make](lt::vector_view<index_t>) {
    auto built = make();
    benchmark::DoNotOptimize(built);
  };
}

batch_call bi_level(const data& d) {
  return [sampler = lt::bi_level_sampler(d.labels, d.offsets),
          keep = std::vector<std::uint8_t>()](lt::vector_view<index_t> images) mutable {
    keep.resize(images.size * 8);
    sampler.fill(images, lt::as_matrix(keep, images.size, 8));
  };
}

batch_call mixture(const data& d, bool in_turn) {
  const lt::uniform_sampler uniform(d.rows, {.replacement = true});
  return ours(lt::mixture_sampler({{uniform, 1}, {lt::class_balanced_sampler(d.labels), 3}}, {.in_turn = in_turn}));
}

using boost_table = boost::random::discrete_distribution<int>;
using abseil_table = absl::discrete_distribution<int>;
using maker = batch_call (*)(const data&);

/// Keeps the latest data and sampler, because a benchmark's function is entered many times.
void measure(benchmark::State& state, maker make) {
  static data current;
  static maker made = nullptr;
  static batch_call call;
  if (current.rows != state.range(0) || current.classes != state.range(1)) {
    made = nullptr;
    current = data(state.range(0), state.range(1));
  }
  if (std::exchange(made, make) != make) call = make(current);
  std::vector<index_t> rows(state.range(2));
  for ([[maybe_unused]] auto iteration : state) {
    call(lt::as_vector(rows));
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * state.range(2));
}

using kinds = std::vector<std::pair<const char*, maker>>;

void add(const kinds& group, index_t rows, index_t classes, const std::vector<index_t>& batches) {
  for (const auto& [name, make] : group) {
    auto* entry = benchmark::RegisterBenchmark(name, measure, make)->UseRealTime();
    for (const index_t batch : batches) entry->Args({rows, classes, batch});
  }
}

bool add_all() {
  const kinds alias_tables{
      {"balanced", [](const data& d) { return ours(lt::class_balanced_sampler(d.labels)); }},
      {"weighted", [](const data& d) { return ours(lt::weighted_sampler(d.weights)); }},
      {"boost", peer<boost_table>},
      {"abseil", peer<abseil_table>},
  };
  for (const index_t rows : {30'000, 1'000'000, 30'000'000}) add(alias_tables, rows, 150, {65536});

  const kinds builds{
      {"build_balanced", [](const data& d) { return building([&d] { return lt::class_balanced_sampler(d.labels); }); }},
      {"build_boost", [](const data& d) { return building([&d] { return boost_table(d.weights); }); }},
  };
  add(builds, 1'000'000, 150, {1});

  const kinds all{
      alias_tables[0],
      alias_tables[1],
      {"uniform", [](const data& d) { return ours(lt::uniform_sampler(d.rows)); }},
      {"replacement", [](const data& d) { return ours(lt::uniform_sampler(d.rows, {.replacement = true})); }},
      {"power", [](const data& d) { return ours(lt::power_sampler(d.labels)); }},
      {"progressive",
       [](const data& d) {
         lt::progressive_sampler sampler(d.labels, {.end = index_t{1} << 50});
         sampler.seek(index_t{1} << 49);
         return ours(sampler);
       }},
      {"1_per_class", [](const data& d) { return ours(lt::m_per_class_sampler(d.labels)); }},
      {"5_per_class", [](const data& d) { return ours(lt::m_per_class_sampler(d.labels, {.m = 5})); }},
      {"repeat_factor",
       [](const data& d) { return ours(lt::repeat_factor_sampler(d.labels, d.offsets, {.threshold = 0.1})); }},
      {"bi_level", bi_level},
      {"shuffle", [](const data& d) { return ours(lt::weighted_shuffle_sampler(d.weights)); }},
      {"mixture", [](const data& d) { return mixture(d, false); }},
      {"in_turn", [](const data& d) { return mixture(d, true); }},
  };
  add(all, 1'000'000, 150, {1, 256, 1'000'000});
  for (const index_t classes : {2, 100'000}) add(all, 1'000'000, classes, {1'000'000});
  add({{"short_shuffle", [](const data& d) { return ours(lt::weighted_shuffle_sampler(d.weights, {.draws = 256})); }}},
      1'000'000, 150, {256});
  return true;
}

[[maybe_unused]] const bool added = add_all();

}  // namespace
