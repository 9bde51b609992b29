#include "dt2/report/run_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "dt2/io/progress.hpp"
#include "dt2/model/features.hpp"
#include "dt2/model/prediction.hpp"
#include "dt2/report/html.hpp"
#include "dt2/report/page.hpp"
#include "lt/core/random.hpp"
#include "lt/scene/balance.hpp"

namespace dt2 {
namespace {

// What bounds a run's report: the ResNet's work goes by boxes, and that of the heads by pairs.
constexpr std::size_t most_report_images = 500;
constexpr std::size_t most_report_boxes = 3'000;
constexpr std::size_t most_report_pairs = 40'000;

/// A random choice of the scenes that can be scored, in their order, and the same for every model.
std::vector<std::size_t> bounded_sample(const data_split& split) {
  std::vector<std::size_t> positions = scorable_positions(split);
  std::ranges::stable_sort(positions, {}, [](std::size_t i) { return lt::philox({}, i)[0]; });
  std::vector<std::size_t> sample;
  std::size_t boxes = 0;
  std::size_t pairs = 0;
  for (const std::size_t i : positions) {
    const std::size_t n = split.scenes[i].graph.entities.size();
    if (n * n > most_report_pairs) continue;
    boxes += n;
    pairs += n * (n - 1);
    if (sample.size() == most_report_images || boxes > most_report_boxes || pairs > most_report_pairs) break;
    sample.push_back(i);
  }
  std::ranges::sort(sample);
  return sample;
}

/// The validation split, if there is one that the model can be run on.
const data_split* usable_validation(const dataset& data, const data_split& training, const fs::path& features) {
  const data_split* found = data.find("val");
  if (found == nullptr || found == &training || bounded_sample(*found).empty()) return nullptr;
  return features.empty() || (fs::is_directory(features) && fs::exists(features_path(features, *found))) ? found
                                                                                                         : nullptr;
}

std::string scope_of(const data_split& split, std::size_t scored, bool validation) {
  const std::string all = html::count(std::ssize(split.scenes));
  const std::string images =
      scored == split.scenes.size()
          ? "all " + all
          : fmt::format("a sample of {} of the {}", html::count(static_cast<lt::index_t>(scored)), all);
  return fmt::format("PredCls on {} {} These are not test scores: dt2 eval --report gives those.", images,
                     validation ? "validation images, which may also have chosen the balance."
                                : "training images. The model has learned from them, so the figures flatter it.");
}

std::string run_page(const model& trained, const dataset& data, const data_split& training, const fs::path& features,
                     const engine& device, const loss_curves& losses) {
  const data_split* validation = usable_validation(data, training, features);
  const data_split& split = validation != nullptr ? *validation : training;
  const std::vector<std::size_t> sample = bounded_sample(split);
  if (sample.empty())
    reject(split.source.string(), "each image is too large for a report, or has a box without a label");
  const model_input input = input_for(trained, data, split, sample, features);

  evaluation scores{.split = split.name};
  lt::scene::recall_scorer scorer = begin_evaluation(scores, data.names, &training);
  std::vector<scene> predicted;
  auto sweep = sweep_balance(trained, device, input, data.names.predicates, [&](encoded_scenes& scenes) {
    scenes.set_classifiers(lt::scene::classifiers_at(trained.weights, trained.balance));
    scenes.predict({},
                   [&](const scene&, lt::scene::graph& graph) { predicted.push_back({.graph = std::move(graph)}); });
  });
  relabel(predicted, input.names, scores.predicted_names);
  case_collector found;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    scorer.add(split.scenes[sample[i]].graph, predicted[i].graph);
    found.add(split.scenes[sample[i]], predicted[i].graph);
  }
  end_evaluation(scores, scorer);
  return report_page({.kind = "Training run",
                      .scope = scope_of(split, sample.size(), validation != nullptr),
                      .data = &data,
                      .scored = &split,
                      .counted = &training,
                      .scores = &scores,
                      .found = &found,
                      .trained = &trained,
                      .losses = losses,
                      .sweep = std::move(sweep)});
}

}  // namespace

void write_run_report(const fs::path& run, const model& trained, const dataset& data, std::string_view split,
                      const fs::path& features, const engine& device, const loss_curves& losses) {
  const fs::path page = run / "report.html";
  try {
    // What an earlier run left would describe another model.
    fs::remove(page);
    fs::remove(losses_path(run));
    write_losses(losses_path(run), losses);
    write_file(page, run_page(trained, data, data.choose(split, "train"), features, device, losses));
    std::cerr << "The report is " << page.string() << '\n';
  } catch (const std::exception& error) {
    warn(fmt::format("the model is saved, but its report could not be written: {}", error.what()));
  }
}

}  // namespace dt2
