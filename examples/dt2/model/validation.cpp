#include "dt2/model/validation.hpp"

#include <algorithm>

#include "dt2/io/progress.hpp"
#include "lt/core/random.hpp"
#include "lt/scene/balance.hpp"
#include "lt/scene/recall.hpp"

namespace dt2 {

constexpr std::size_t most_validation_images = 2000;

bool is_scorable(const scene& image) {
  return std::ranges::any_of(image.graph.relations, [](const auto& r) { return r.predicate >= 0; }) &&
         std::ranges::all_of(image.graph.entities, [](const auto& e) { return e.label >= 0; });
}

void keep_scorable(std::vector<scene>& scenes) {
  std::erase_if(scenes, std::not_fn(is_scorable));
  if (scenes.size() > most_validation_images) scenes.resize(most_validation_images);
}

bool can_choose_balance(std::span<const scene> scenes) {
  std::size_t relations = 0;
  for (const scene& image : scenes) relations += image.graph.relations.size();
  return relations >= 100;
}

std::vector<scene> hold_out(std::vector<scene>& scenes, std::uint64_t seed) {
  std::vector<scene> held;
  for (std::size_t i = std::min(scenes.size() / 5, most_validation_images); i > 0; --i) {
    std::swap(scenes[lt::philox({seed, 30}, i)[0] % scenes.size()], scenes.back());
    held.push_back(std::move(scenes.back()));
    scenes.pop_back();
  }
  return held;
}

std::vector<lt::scene::recall_report> balance_curve(encoded_scenes& scenes, const lt::nn::state_dict& weights,
                                                    lt::label_t predicates, int steps) {
  progress shown("Scoring each balance", steps + 1);
  std::vector<lt::scene::recall_report> curve;
  for (int i = 0; i <= steps; ++i) {
    scenes.set_classifiers(lt::scene::classifiers_at(weights, static_cast<double>(i) / steps));
    lt::scene::recall_scorer scorer(predicates, {.ks = {50}});
    scenes.predict({.ranking = {.top = 50}},
                   [&](const scene& truth, const lt::scene::graph& predicted) { scorer.add(truth.graph, predicted); });
    curve.push_back(scorer.report());
    shown.tick();
  }
  return curve;
}

double best_balance(const engine& device, const lt::scene::network_config& config, const lt::nn::state_dict& weights,
                    const data_split& split, lt::label_t predicates) {
  constexpr int steps = 20;
  const auto network = device.load(config, weights, 2 * std::ssize(split.scenes));
  encoded_scenes scenes(*network, config, split, split.scenes);
  const auto curve = balance_curve(scenes, weights, predicates, steps);
  // One rare relation moves F by a point, so each step is judged together with its neighbours.
  std::vector<double> smooth(curve.size());
  for (int i = 0; i <= steps; ++i) {
    for (int d = -2; d <= 2; ++d) smooth[i] += (3 - std::abs(d)) * curve[std::clamp(i + d, 0, steps)].at_k(50).f;
  }
  return static_cast<double>(std::ranges::max_element(smooth) - smooth.begin()) / steps;
}

}  // namespace dt2
