#pragma once

#include <memory>
#include <optional>

#include "dt2/engine/engine.hpp"
#include "dt2/io/dataset.hpp"
#include "dt2/model/recipe.hpp"

namespace dt2 {

/// Trains models on one split. Runs that differ only in stage 2 share their stage 1.
class trainer {
 public:
  /// Checks the data, its images and the choices, and fetches pretrained weights. @throws input_error.
  trainer(const dataset& data, std::string_view split, recipe_choices choices, engine_options device);
  trainer(const trainer&) = delete;
  trainer& operator=(const trainer&) = delete;

  model train(lt::scene::sampling scheme, std::uint64_t seed);

 private:
  /// A stage 1, and what follows from it for all schemes.
  struct first_stage {
    bool balanced;
    std::uint64_t seed;
    lt::nn::state_dict weights;
    std::optional<double> balance;
  };

  void take_validation(const dataset& data);
  lt::nn::state_dict stage_one(training& stages, const lt::scene::training_options& options) const;
  double choose_balance(const model& trained, lt::scene::training_options options) const;

  recipe_choices choices_;
  data_split split_;
  data_split validation_;  ///< Without scenes if the data has none that serve.
  lt::label_t validation_predicates_ = 0;
  model blank_;  ///< The names, and the features' statistics.
  lt::scene::scene_table table_;
  fs::path resnet_path_;
  lt::nn::state_dict resnet_;
  std::unique_ptr<engine> device_;
  std::unique_ptr<training> stages_;
  std::optional<first_stage> last_;
};

}  // namespace dt2
