#include "dt2/commands/train.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "dt2/io/hub.hpp"
#include "dt2/io/progress.hpp"
#include "dt2/model/images.hpp"

namespace dt2 {
namespace {

/// The names that occur in the scenes, in byte order. Only those get weights.
vocabulary names_in_use(const std::vector<scene>& scenes, const vocabulary& all) {
  std::vector<bool> entities(all.entities.size());
  std::vector<bool> predicates(all.predicates.size());
  for (const scene& image : scenes) {
    for (const auto& e : image.graph.entities) {
      if (e.label >= 0) entities[e.label] = true;
    }
    for (const auto& r : image.graph.relations) {
      if (r.predicate >= 0) predicates[r.predicate] = true;
    }
  }
  const auto table = [](const std::vector<bool>& used, const name_table& names) {
    std::vector<std::string> kept;
    for (lt::label_t i = 0; i < names.size(); ++i) {
      if (used[i]) kept.push_back(names[i]);
    }
    std::ranges::sort(kept);
    return name_table(kept);
  };
  return {table(entities, all.entities), table(predicates, all.predicates)};
}

lt::scene::scene_table table_of(const std::vector<scene>& scenes) {
  lt::scene::scene_table table;
  std::size_t relations = 0;
  for (const scene& image : scenes) {
    table.add(image.graph);
    relations += image.graph.relations.size();
  }
  if (const std::size_t skipped = relations - table.predicates.size(); skipped > 0) {
    warn(fmt::format("{} relations have no predicate, and are left out", skipped));
  }
  return table;
}

}  // namespace

void run_train(const train_options& options, std::ostream& out) {
  const fs::path path = options.out / "model.safetensors";
  if (fs::exists(path) && !options.overwrite) {
    reject(path.string(), "a trained model is already there; choose another --out, or add --overwrite");
  }
  const dataset data = load_dataset(options.data);
  data_split split = data.choose(options.split, "train");
  model trained{.names = names_in_use(split.scenes, data.names)};
  if (trained.names.predicates.size() == 0) reject(split.source.string(), "there is no relation to learn from");
  if (trained.names.entities.size() == 0) reject(split.source.string(), "no entity has a label");
  relabel(split.scenes, data.names, trained.names);
  const lt::scene::scene_table table = table_of(split.scenes);

  const recipe plan = make_recipe(options.choices, table);
  plan.describe(trained);
  const bool pixels = trained.config().backbone.has_value();
  if (pixels) require_images(split, ", or train from labels and boxes with --backbone none");
  const auto device = make_engine({options.engine.device, pixels ? options.engine.precision : precision::fp32});
  const output_file writable(path);  // Finds out now, rather than after the training.
  const fs::path weights = plan.weights.empty() ? fs::path() : fetch_weights(plan.weights);
  const auto resnet = weights.empty() ? lt::nn::state_dict() : read_safetensors(weights).tensors;

  std::cerr << fmt::format(
      "Training on {} images, {} entities of {} classes and {} relations of {} predicates, on {}\n", table.images(),
      table.entities(), trained.names.entities.size(), table.relations(), trained.names.predicates.size(),
      device->name());
  try {
    trained.weights = device->train(trained.config(), table, images_of(split, split.scenes), plan.training, resnet);
  } catch (const lt::shape_error& error) {
    if (weights.empty()) throw;
    reject(weights.string(), "not the weights of a ", trained.backbone, ": ", error.what());
  }
  save_model(path, trained);
  out << path.string() << '\n';
}

}  // namespace dt2
