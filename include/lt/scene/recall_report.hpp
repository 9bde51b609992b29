#pragma once

// What a recall_scorer is asked for, and what it answers.

#include <algorithm>
#include <optional>
#include <vector>

#include "lt/core/error.hpp"
#include "lt/scene/bootstrap.hpp"

namespace lt::scene {

struct recall_options {
  std::vector<index_t> ks = {20, 50, 100};       ///< How many triplets of each image count.
  double least_overlap = 0.5;                    ///< The IoU that both boxes of a hit need.
  std::optional<bootstrap_options> bootstrap{};  ///< Asks for intervals over images.
};

struct recall_intervals {
  interval recall;
  interval mean_recall;
  interval f;
};

/// The predicates fall into thirds by their training count.
enum class third { head, middle, tail };

/// The true boxes of one label, and how many of them were given that label.
struct entity_count {
  index_t boxes = 0;
  index_t right = 0;
};

/// The figures for one K, as shares from 0 to 1.
struct recall_at {
  index_t k = 0;
  double recall = 0;
  double mean_recall = 0;
  double f = 0;                       ///< The harmonic mean of those two.
  double ng_recall = 0;               ///< Without the graph constraint.
  double ng_mean_recall = 0;          ///< Likewise.
  std::optional<double> zero_shot{};  ///< Needs training statistics, and a true triplet that they lack.
  std::optional<double> head{};       ///< Mean recall over a third of the predicates; needs training statistics.
  std::optional<double> middle{};
  std::optional<double> tail{};
  std::vector<double> per_class{};  ///< 0 for a predicate without true rows.
  std::vector<double> ng_per_class{};
  std::vector<double> phrase_per_class{};
  double phrase_recall = 0;  ///< With the pairs' enclosing boxes compared, under the graph constraint.
  double phrase_mean_recall = 0;
  std::optional<double> pair_accuracy{};  ///< A@K, pooled over the images; needs `recall_report::annotated_pairs_only`.
  std::optional<recall_intervals> intervals{};  ///< Needs `recall_options::bootstrap`.
};

struct recall_report {
  std::vector<recall_at> at{};  ///< In the order of `recall_options::ks`.
  /// Only in SGCls: every prediction has its image's true boxes, in their order, and their labels were not given.
  std::optional<double> entity_accuracy{};
  index_t images = 0;                      ///< Those with true rows.
  index_t images_without_predictions = 0;  ///< Of those; each scores 0.
  std::vector<index_t> true_rows{};        ///< Per predicate, in the images that were scored.
  std::vector<index_t> images_with{};      ///< Per predicate, the scored images that contain it.
  std::vector<third> thirds{};             ///< Per predicate; needs training statistics and three predicates.
  std::vector<entity_count> entities{};    ///< Per label, up to the last one met; given with `entity_accuracy`.

  /// Relations were predicted, all between true boxes and on pairs that have a true relation. A@K is defined only then;
  /// the recalls are then inflated, unless the model ranked every pair and kept just these.
  bool annotated_pairs_only = false;

  /// @throws lt::value_error if `k` was not scored.
  const recall_at& at_k(index_t k) const {
    const auto found = std::ranges::find(at, k, &recall_at::k);
    require(found != at.end(), "recall_report: K = ", k, " was not scored");
    return *found;
  }
};

}  // namespace lt::scene
