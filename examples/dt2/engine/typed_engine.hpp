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
      : config_(config), predictor_(config, weights, inference_batch<B>(config, entities)) {}

  void set_classifiers(const lt::nn::state_dict& classifiers) override { predictor_.set_classifiers(classifiers); }

  void encode(const lt::scene::scene_table& table, const lt::scene::entity_inputs& inputs, progress* shown) override {
    lt::scene::input_source<T, B> source(config_, table, inputs);
    features_ = predictor_.encode(source, table.entities(), [&](lt::index_t done) {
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
  lt::scene::network_config config_;
  lt::scene::predictor<T, B> predictor_;
  lt::scene::entity_features<B> features_;
};

template <class T, class B>
class typed_first_stage final : public first_stage {
 public:
  template <class... Arguments>
  explicit typed_first_stage(const Arguments&... arguments) : stage_(arguments...) {}

  lt::index_t steps() const override { return stage_.steps(); }
  lt::index_t steps_per_epoch() const override { return stage_.steps_per_epoch(); }
  lt::index_t steps_at_once() const override { return B::concurrency > 1 ? 16 : 1; }

  double run(lt::index_t steps) override {
    for (lt::index_t i = 0; i < steps; ++i) stage_.step();
    return stage_.take_loss();
  }

  lt::nn::state_dict weights() const override { return stage_.weights(); }
  lt::scene::stage_one_state state() override { return stage_.state(); }
  void restore(const lt::scene::stage_one_state& saved) override { stage_.restore(saved); }

 private:
  lt::scene::stage_one<T, B> stage_;
};

template <class T, class B>
class typed_training final : public training {
 public:
  typed_training(const lt::scene::network_config& config, const lt::scene::scene_table& table,
                 const lt::scene::entity_inputs& inputs)
      : config_(config), table_(&table), source_(config, table, {counted(inputs.images), inputs.features}) {
    if (!config.backbone || source_.crops().bytes(table.entities()) > most_kept_bytes) return;
    reading_.emplace("Reading images", table.images());
    source_.crops().keep_all();
    reading_.reset();
  }

  std::unique_ptr<first_stage> stage_one(const lt::scene::training_options& options,
                                         const lt::nn::state_dict& resnet) override {
    return std::make_unique<typed_first_stage<T, B>>(config_, *table_, config_.has_encoder() ? &source_ : nullptr,
                                                     options, resnet);
  }

  std::vector<std::pair<double, double>> stage_two(const lt::scene::training_options& options,
                                                   lt::nn::state_dict& weights) override {
    lt::scene::predictor<T, B> frozen(config_, weights, inference_batch<B>(config_, table_->entities()));
    lt::scene::entity_features<B> features;
    if (config_.has_encoder()) {
      progress shown("Features", table_->entities());
      features = frozen.encode(source_, table_->entities(), [&](lt::index_t done) { shown.tick(done); });
    }
    progress shown("Stage 2", options.rounds);
    std::vector<std::pair<double, double>> losses;
    lt::scene::stage_two(config_, *table_, frozen.relation_features(*table_, features), features.semantic, options,
                         weights, [&](const lt::acbs_round& round) {
                           shown.status(loss_text(round.p_loss + round.e_loss));
                           shown.tick();
                           losses.emplace_back(round.p_loss, round.e_loss);
                         });
    return losses;
  }

 private:
  /// Crops that need more memory than this are cut again for each batch.
  static constexpr lt::index_t most_kept_bytes = lt::index_t{2} << 30;

  static std::string loss_text(double loss) {
    std::ostringstream text;
    text << "loss " << std::fixed << std::setprecision(3) << loss;
    return text.str();
  }

  lt::scene::image_loader counted(lt::scene::image_loader load) {
    return [this, load = std::move(load)](lt::index_t image) {
      if (reading_) reading_->tick();
      return load(image);
    };
  }

  lt::scene::network_config config_;
  const lt::scene::scene_table* table_;
  std::optional<progress> reading_;
  lt::scene::input_source<T, B> source_;
};

template <class T, class B>
class typed_engine final : public engine {
 public:
  explicit typed_engine(std::string name) : name_(std::move(name)) {}

  std::string name() const override { return name_; }
  dt2::precision precision() const override {
    return std::is_same_v<T, float> ? dt2::precision::fp32 : dt2::precision::bf16;
  }

  std::unique_ptr<training> train(const lt::scene::network_config& config, const lt::scene::scene_table& table,
                                  const lt::scene::entity_inputs& inputs) const override {
    return std::make_unique<typed_training<T, B>>(config, table, inputs);
  }

  std::unique_ptr<inference> load(const lt::scene::network_config& config, const lt::nn::state_dict& weights,
                                  lt::index_t entities) const override {
    return std::make_unique<typed_inference<T, B>>(config, weights, entities);
  }

 private:
  std::string name_;
};

}  // namespace dt2::inline LT_TARGET
