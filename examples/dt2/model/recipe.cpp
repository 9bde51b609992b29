#include "dt2/model/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "dt2/io/error.hpp"

namespace dt2 {
namespace {

using lt::index_t;

double env(const char* n, double d) {
  const char* v = std::getenv(n);
  return v ? std::atof(v) : d;
}

/// The default recipe. Its length follows the data, so that a small set still gets enough steps.
void use_default_settings(recipe& plan, const lt::scene::scene_table& table) {
  auto& t = plan.training;
  const bool pixels = plan.backbone != "none";
  const bool pretrained = !plan.weights.empty();
  t.cosine = true;
  t.whole_images = pixels;
  t.unannotated = env("NEG", 2);
  t.batch = pixels ? 64 : 256;
  t.learning_rate = 2e-3;
  t.backbone_share = env("SHARE", pretrained ? 0.25 : 1);
  t.weight_decay = env("WD", 0.05);
  t.min_predicate_count = env("MINC", 1);
  t.frozen = env("FROZEN", t.frozen);
  t.box_jitter = env("BOX", 0.2);
  t.light_jitter = env("LIGHT", 0.4);
  t.flip = env("FLIP", 0);
  const index_t rows = pixels ? table.entities() : table.relations();
  const index_t usual_epochs = pretrained ? 6 : 12;
  t.epochs = std::clamp<index_t>(lt::divide_up(300, lt::divide_up(rows, t.batch)), usual_epochs, 60);
  plan.crop_size = plan.backbone == "tiny" ? 32 : 64;
  plan.balance = 0.5;
}

}  // namespace

const std::vector<std::pair<std::string, lt::scene::sampling>>& sampling_names() {
  using enum lt::scene::sampling;
  static const std::vector<std::pair<std::string, lt::scene::sampling>> names{{"srs", srs},
                                                                              {"single-stage-cbs", single_stage_cbs},
                                                                              {"predicate-cbs", predicate_cbs},
                                                                              {"independent-cbs", independent_cbs},
                                                                              {"acbs", acbs}};
  return names;
}

recipe make_recipe(const recipe_choices& choices, const lt::scene::scene_table& table) {
  recipe plan{.paper = choices.paper, .backbone = choices.backbone, .weights = choices.weights, .crop_size = 256};
  if (plan.backbone.empty()) plan.backbone = plan.paper ? "resnet101" : "resnet18";
  if (plan.weights.empty() && plan.backbone.starts_with("resnet")) plan.weights = "timm/" + plan.backbone + ".a1_in1k";
  if (plan.weights == "none") plan.weights.clear();
  const bool pixels = backbone_config(plan.backbone).has_value();
  lt::require<input_error>(pixels || (plan.weights.empty() && !choices.crop_size),
                           "--weights and --crop-size need a backbone");

  auto& t = plan.training;
  if (plan.weights.empty()) t.frozen = 0;  // There is nothing in random layers to keep.
  if (!plan.paper) use_default_settings(plan, table);
  if (plan.backbone == "tiny") plan.crop_size = 32;
  plan.crop_size = pixels ? choices.crop_size.value_or(plan.crop_size) : 0;
  plan.balance = choices.balance.value_or(plan.balance);
  t.seed = choices.seed;
  t.sampling = choices.sampling;
  t.reverse_kl = choices.reverse_kl;
  t.epochs = choices.epochs.value_or(t.epochs);
  t.batch = choices.batch.value_or(t.batch);
  t.rounds = choices.rounds.value_or(t.rounds);
  t.learning_rate = choices.learning_rate.value_or(t.learning_rate);
  t.alpha = choices.alpha.value_or(t.alpha);
  t.beta = choices.beta.value_or(t.beta);
  t.temperature = choices.temperature.value_or(t.temperature);
  return plan;
}

void recipe::describe(model& trained) const {
  trained.backbone = backbone;
  trained.crop_size = crop_size;
  trained.geometry = paper ? lt::scene::geometry_kind::paper : lt::scene::geometry_kind::rich;
  trained.relatedness = !paper;
  trained.balance = balance;
  const auto& names = sampling_names();
  trained.training = {
      {"recipe", paper ? "paper" : "default"},
      {"sampling", std::ranges::find(names, training.sampling, [](const auto& n) { return n.second; })->first},
      // A file's folders would say more about the user's machine than about the model.
      {"weights", fs::exists(weights) ? fs::path(weights).filename().string() : weights},
      {"seed", fmt::to_string(training.seed)},
      {"epochs", fmt::to_string(training.epochs)},
      {"batch", fmt::to_string(training.batch)},
      {"learning_rate", fmt::to_string(training.learning_rate)},
      {"rounds", fmt::to_string(training.rounds)},
      {"alpha", fmt::to_string(training.alpha)},
      {"beta", fmt::to_string(training.beta)},
      {"temperature", fmt::to_string(training.temperature)},
      {"kl", training.reverse_kl ? "reverse" : "forward"}};
}

}  // namespace dt2
