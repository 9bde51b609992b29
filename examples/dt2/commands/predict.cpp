#include "dt2/commands/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "dt2/io/progress.hpp"
#include "dt2/model/features.hpp"
#include "dt2/model/images.hpp"
#include "dt2/model/model.hpp"
#include "lt/scene/balance.hpp"

namespace dt2 {
namespace {

template <class Test>
lt::index_t count_entities(const data_split& split, Test test) {
  lt::index_t count = 0;
  for (const scene& image : split.scenes) count += std::ranges::count_if(image.graph.entities, test);
  return count;
}

/// Gives each scene the entities that the detector found in its image.
void use_detections(data_split detections, data_split& split) {
  const fs::path& path = detections.source;
  std::unordered_map<std::string, scene> found;
  for (scene& image : detections.scenes) found[image.id] = std::move(image);
  std::size_t absent = 0;
  for (scene& image : split.scenes) {
    image.graph = {};
    const auto match = found.find(image.id);
    if (match == found.end()) {
      ++absent;
      continue;
    }
    const scene& detected = match->second;
    if (image.width > 0 && detected.width > 0 && (detected.width != image.width || detected.height != image.height)) {
      reject(fmt::format("{}:{}", path.string(), detected.line), "the boxes are for an image of ", detected.width,
             " x ", detected.height, ", but ", split.place(image), " has it at ", image.width, " x ", image.height);
    }
    image.graph.entities = detected.graph.entities;
    image.features = detected.features;
  }
  if (absent == split.scenes.size()) reject(path.string(), "it has none of the images of ", split.source.string());
  if (absent > 0) warn(fmt::format("{} images are not in {}, and get an empty graph", absent, path.string()));
}

task choose_task(const predict_options& options, const data_split& split, bool can_classify) {
  const bool detected = !options.detections.empty();
  const bool has_labels = count_entities(split, [](const auto& e) { return e.label != lt::scene::unlabelled; }) > 0;
  const task chosen =
      options.task.value_or(detected ? task::sgdet : (has_labels || !can_classify ? task::predcls : task::sgcls));
  lt::require<input_error>(!detected || chosen == task::sgdet, "--detections is for --task sgdet");
  lt::require<input_error>(!options.annotated_pairs || chosen != task::sgdet, "--pairs annotated is not for SGDet");
  if (chosen == task::sgcls && !can_classify) {
    reject(options.run.string(), "SGCls needs pixels, and this model was trained with --backbone none");
  }
  // Annotations passed off as detections would give an SGDet score that means nothing.
  const auto annotated = [](const scene& image) { return !image.graph.relations.empty(); };
  if (chosen == task::sgdet && !detected && std::ranges::any_of(split.scenes, annotated)) {
    reject(split.source.string(), "these are annotations; SGDet needs a detector's boxes, from --detections FILE");
  }
  return chosen;
}

void protect_inputs(const predict_options& options, const data_split& split) {
  std::vector<fs::path> inputs{split.source, options.detections, options.features, model_path(options.run)};
  if (fs::is_directory(options.input.path)) {
    for (const fs::path& file : fs::directory_iterator(options.input.path)) {
      const fs::path name = file.stem();
      if (file.extension() == ".json" || name == "train" || name == "val" || name == "test") inputs.push_back(file);
    }
  }
  for (const fs::path& input : inputs) {
    std::error_code absent;
    if (fs::is_regular_file(input) && fs::equivalent(input, options.out, absent)) {
      reject(options.out.string(), "--out would overwrite an input, or a part of the data set");
    }
  }
}

}  // namespace

void run_predict(const predict_options& options, std::ostream&) {
  const model trained = load_model(model_path(options.run));
  const auto config = trained.config();
  vocabulary names = trained.names;
  data_split split = load_split(options.input, options.split, "test", names);
  protect_inputs(options, split);
  const prediction_options how{choose_task(options, split, config.has_encoder()), options.annotated_pairs,
                               options.ranking};
  if (options.features.empty() != (config.feature_width == 0)) {
    reject(options.run.string(), "the model was trained ",
           options.features.empty() ? "with --features, and needs them here too" : "without --features");
  }
  data_split detections{split.name, options.detections};
  if (!options.detections.empty()) detections.scenes = read_scenes(options.detections, names);
  if (!options.features.empty()) {
    data_split& described = options.detections.empty() ? split : detections;
    attach_features(options.features, described, config.feature_width);
    standardise_features(described.scenes, trained.weights);
  }
  if (!options.detections.empty()) use_detections(std::move(detections), split);
  if (config.backbone) require_images(split, "");
  const lt::index_t unknown = count_entities(split, [&](const auto& e) { return e.label >= config.classes; });
  if (unknown > 0 && how.task != task::sgcls) {
    warn(fmt::format("{} entities have a label that training never saw, and {}", unknown,
                     how.task == task::sgdet && config.has_encoder() ? "are classified" : "count as an unknown class"));
  }

  const auto network = load_network(*make_engine(options.engine, config), trained, model_path(options.run),
                                    options.balance, count_entities(split, [](const auto&) { return true; }));
  scene_writer writer(options.out, names);
  progress shown("Predicting", std::ssize(split.scenes));
  constexpr std::size_t scenes_at_once = 64;
  for (std::size_t first = 0; first < split.scenes.size(); first += scenes_at_once) {
    const auto some = std::span(split.scenes).subspan(first, std::min(scenes_at_once, split.scenes.size() - first));
    encoded_scenes(*network, config, split, some).predict(how, [&](const scene& input, lt::scene::graph& predicted) {
      writer.write({input.id, input.numeric_id, input.file, input.width, input.height, std::move(predicted)});
      shown.tick();
    });
  }
  writer.commit();
}

}  // namespace dt2
