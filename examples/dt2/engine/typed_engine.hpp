#pragma once

#include <algorithm>
#include <iomanip>
#include <optional>
#include <sstream>

#include "dt2/engine/engine.hpp"
#include "dt2/io/progress.hpp"
#include "lt/scene/stage_one.hpp"
#include "lt/scene/stage_two.hpp"

namespace dt2::inline LT_TARGET {

/// Crops at a time outside training: about as many pixels as keep the device busy, and no more than there are.
template <class B>
lt::index_t inference_batch(const lt::scene::network_config& config, lt::index_t entities) {
  const lt::index_t pixels = lt::index_t{1} << (B::concurrency > 1 ? 23 : 18);
  const lt::index_t enough = pixels / std::max<lt::index_t>(config.crop_size * config.crop_size, 1);
  return std::max<lt::index_t>(std::min({enough, entities, lt::index_t{1024}}), 1);
}

template <class T, class B>
class typed_inference final : public inference {
 public:
  typed_inference(const lt::scene::network_config& config, const lt::nn::state_dict& weights, lt::index_t entities)
      : crop_size_(config.crop_size), predictor_(config, weights, inference_batch<B>(config, entities)) {}

  void set_weights(const lt::nn::state_dict& weights) override { predictor_.set_weights(weights); }

  void encode(const lt::scene::scene_table& table, const lt::scene::image_loader& images, progress* shown) override {
    lt::scene::crop_source<B> crops(table, images, crop_size_);
    features_ = predictor_.encode(crops, table.entities(), [&](lt::index_t done) {
      if (shown != nullptr) shown->tick(done);
    });
  }

  std::vector<std::pair<lt::label_t, double>> classify() override { return predictor_.classify(features_); }

  std::vector<lt::scene::relation> relate(const lt::scene::scene_table& table, lt::index_t image,
                                          std::span<const double> scores, std::span<const entity_pair> pairs,
                                          lt::scene::ranking_options options) override {
    return predictor_.relate(table, features_, image, scores, pairs, options);
  }

 private:
  lt::index_t crop_size_;
  lt::scene::predictor<T, B> predictor_;
  lt::scene::entity_features<B> features_;
};

template <class T, class B>
class typed_engine final : public engine {
 public:
  explicit typed_engine(std::string name) : name_(std::move(name)) {}

  std::string name() const override { return name_; }

  lt::nn::state_dict train(const lt::scene::network_config& config, const lt::scene::scene_table& table,
                           const lt::scene::image_loader& images, const lt::scene::training_options& options,
                           const lt::nn::state_dict& resnet) const override {
    std::optional<progress> reading;
    const auto counted = [&](lt::index_t image) {
      if (reading) reading->tick();
      return images(image);
    };
    lt::scene::crop_source<B> crops(table, counted, config.crop_size);
    if (config.backbone && crops.bytes(table.entities()) <= most_kept_bytes) {
      reading.emplace("Reading images", table.images());
      crops.keep_all();
      reading.reset();
    }
    auto weights = first_stage(config, table, crops, options, resnet);
    if (has_stage_two(options.sampling)) second_stage(config, table, crops, options, weights);
    return weights;
  }

  std::unique_ptr<inference> load(const lt::scene::network_config& config, const lt::nn::state_dict& weights,
                                  lt::index_t entities) const override {
    return std::make_unique<typed_inference<T, B>>(config, weights, entities);
  }

 private:
  /// Crops that need more memory than this are cut again for each batch.
  static constexpr lt::index_t most_kept_bytes = lt::index_t{2} << 30;

  static std::string loss_text(double loss) {
    std::ostringstream text;
    text << "loss " << std::fixed << std::setprecision(3) << loss;
    return text.str();
  }

  static lt::nn::state_dict first_stage(const lt::scene::network_config& config, const lt::scene::scene_table& table,
                                        lt::scene::crop_source<B>& crops, const lt::scene::training_options& options,
                                        const lt::nn::state_dict& resnet) {
    lt::scene::stage_one<T, B> stage(config, table, config.backbone ? &crops : nullptr, options, resnet);
    progress shown("Stage 1", stage.steps());
    for (lt::index_t step = 1; step <= stage.steps(); ++step) {
      stage.step();
      if (shown.due() || step % stage.steps_per_epoch() == 0) shown.status(loss_text(stage.take_loss()));
      shown.tick();
    }
    return stage.weights();
  }

  static void second_stage(const lt::scene::network_config& config, const lt::scene::scene_table& table,
                           lt::scene::crop_source<B>& crops, const lt::scene::training_options& options,
                           lt::nn::state_dict& weights) {
    lt::scene::predictor<T, B> frozen(config, weights, inference_batch<B>(config, table.entities()));
    lt::scene::entity_features<B> features;
    if (config.backbone) {
      progress shown("Features", table.entities());
      features = frozen.encode(crops, table.entities(), [&](lt::index_t done) { shown.tick(done); });
    }
    progress shown("Stage 2", options.rounds);
    lt::scene::stage_two(config, table, frozen.relation_features(table, features), features.semantic, options, weights,
                         [&](const lt::acbs_round& round) {
                           shown.status(loss_text(round.p_loss + round.e_loss));
                           shown.tick();
                         });
  }

  std::string name_;
};

}  // namespace dt2::inline LT_TARGET
