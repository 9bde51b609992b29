#pragma once

#include <functional>
#include <span>

#include "dt2/engine/engine.hpp"
#include "dt2/io/dataset.hpp"

namespace dt2 {

enum class task {
  predcls,  ///< Boxes and labels are given.
  sgcls,    ///< Boxes are given.
  sgdet     ///< A detector's boxes, with its labels and scores where they are the model's classes.
};

struct prediction_options {
  dt2::task task = task::predcls;
  bool annotated_pairs = false;  ///< Only pairs that have a relation in the input.
  lt::scene::ranking_options ranking;
};

/// In SGDet, only this many of an image's best boxes are related.
inline constexpr std::size_t most_detections = 80;

/// Some scenes of a split, with their entities encoded. Their labels are positions in a vocabulary that starts with
/// the model's.
class encoded_scenes {
 public:
  /// The arguments must outlive it, and `network` serves it alone meanwhile.
  encoded_scenes(inference& network, const lt::scene::network_config& config, const data_split& split,
                 std::span<const scene> scenes, progress* shown = nullptr);

  /// Calls `emit(input, predicted graph)` for each scene in order, with the network's present weights.
  /// @throws input_error if the task needs a label that an entity lacks.
  void predict(const prediction_options& options, const std::function<void(const scene&, lt::scene::graph&)>& emit);

 private:
  inference* network_;
  lt::scene::network_config config_;
  const data_split* split_;
  std::span<const scene> scenes_;
  lt::scene::scene_table table_;
};

}  // namespace dt2
