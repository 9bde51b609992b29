#include "dt2/model/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "dt2/io/hub.hpp"
#include "dt2/io/progress.hpp"
#include "dt2/model/features.hpp"
#include "dt2/model/images.hpp"
#include "dt2/model/validation.hpp"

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
  for (const scene& image : scenes) table.add(image.graph);
  return table;
}

constexpr std::string_view without_images = ", or train from labels and boxes with --backbone none";

}  // namespace

trainer::trainer(const dataset& data, std::string_view split, recipe_choices choices, engine_options device)
    : choices_(std::move(choices)), split_(data.choose(split, "train")) {
  blank_.names = names_in_use(split_.scenes, data.names);
  if (blank_.names.predicates.size() == 0) reject(split_.source.string(), "there is no relation to learn from");
  if (blank_.names.entities.size() == 0) reject(split_.source.string(), "no entity has a label");
  relabel(split_.scenes, data.names, blank_.names);
  table_ = table_of(split_.scenes);
  lt::index_t skipped = -table_.relations();
  for (const scene& image : split_.scenes) skipped += std::ssize(image.graph.relations);
  if (skipped > 0) warn(fmt::format("{} relations have no predicate, and are left out", skipped));

  const recipe plan = make_recipe(choices_, table_);
  plan.describe(blank_);
  if (!choices_.features.empty()) {
    blank_.feature_width = attach_features(choices_.features, split_);
    blank_.weights = feature_statistics(split_.scenes, blank_.feature_width);
    standardise_features(split_.scenes, blank_.weights);
  }
  if (blank_.config().backbone) require_images(split_, without_images);
  if (!plan.balance && has_stage_two(choices_.sampling)) take_validation(data);
  device_ = make_engine(device, blank_.config());
  if (!plan.weights.empty()) {
    resnet_path_ = fetch_weights(plan.weights);
    resnet_ = read_safetensors(resnet_path_).tensors;
    if (resnet_.empty()) reject(resnet_path_.string(), "it holds no weights");
  }
}

void trainer::take_validation(const dataset& data) {
  const data_split* const found = data.find("val");
  if (found == nullptr || found->name == split_.name) return;
  if (blank_.feature_width > 0 &&
      !(fs::is_directory(choices_.features) && fs::exists(features_path(choices_.features, *found)))) {
    return;
  }
  validation_ = *found;
  vocabulary names = blank_.names;
  relabel(validation_.scenes, data.names, names);
  validation_predicates_ = names.predicates.size();
  if (blank_.feature_width > 0) {
    attach_features(choices_.features, validation_, blank_.feature_width);
    standardise_features(validation_.scenes, blank_.weights);
  }
  keep_scorable(validation_.scenes);
  if (blank_.config().backbone) require_images(validation_, without_images);
}

model trainer::train(lt::scene::sampling scheme, std::uint64_t seed) {
  choices_.sampling = scheme;
  choices_.seed = seed;
  const recipe plan = make_recipe(choices_, table_);
  model trained = blank_;
  plan.describe(trained);
  if (!stages_) {
    std::cerr << fmt::format(
        "Training on {} images, {} entities of {} classes and {} relations of {} predicates, on {}\n", table_.images(),
        table_.entities(), trained.names.entities.size(), table_.relations(), trained.names.predicates.size(),
        device_->name());
    stages_ = device_->train(trained.config(), table_, inputs_of(split_, split_.scenes));
  }
  const bool balanced = scheme == lt::scene::sampling::single_stage_cbs;
  if (!last_ || last_->balanced != balanced || last_->seed != seed) {
    last_ = first_stage{balanced, seed, stage_one(*stages_, plan.training), plan.balance};
  }
  trained.weights.insert(last_->weights.begin(), last_->weights.end());
  if (has_stage_two(scheme)) {
    stages_->stage_two(plan.training, trained.weights);
    if (!last_->balance) last_->balance = choose_balance(trained, plan.training);
    trained.balance = *last_->balance;
  }
  return trained;
}

lt::nn::state_dict trainer::stage_one(training& stages, const lt::scene::training_options& options) const {
  try {
    return stages.stage_one(options, resnet_);
  } catch (const lt::shape_error& error) {
    if (resnet_.empty()) throw;
    reject(resnet_path_.string(), "not the weights of a ", blank_.backbone, ": ", error.what());
  }
}

/// Without validation data a shorter run on most of the images decides, so that the model itself learns from all.
double trainer::choose_balance(const model& trained, lt::scene::training_options options) const {
  const auto chosen = [](double balance, std::string_view how) {
    std::cerr << fmt::format("Balance {}, {}\n", balance, how);
    return balance;
  };
  const auto config = trained.config();
  if (can_choose_balance(validation_.scenes)) {
    return chosen(best_balance(*device_, config, trained.weights, validation_, validation_predicates_),
                  "the best on " + validation_.source.string());
  }
  data_split held = split_;
  std::vector<scene> rest = std::move(held.scenes);
  held.scenes = hold_out(rest, options.seed);
  keep_scorable(held.scenes);
  const auto table = table_of(rest);
  if (!can_choose_balance(held.scenes) || table.relations() == 0) {
    return chosen(usual_balance, "as there are too few relations to choose one");
  }
  std::cerr << fmt::format("A shorter run without {} of the images, to choose the balance on those\n",
                           held.scenes.size());
  options.epochs = lt::divide_up(options.epochs, 2);
  const auto stages = device_->train(config, table, inputs_of(split_, rest));
  auto weights = stage_one(*stages, options);
  stages->stage_two(options, weights);
  return chosen(best_balance(*device_, config, weights, held, trained.names.predicates.size()),
                "the best on those images");
}

}  // namespace dt2
