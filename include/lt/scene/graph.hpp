#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "lt/core/config.hpp"

namespace lt::scene {

/// Corners in pixels of the upright image.
struct box {
  double x1 = 0;
  double y1 = 0;
  double x2 = 0;
  double y2 = 0;

  friend bool operator==(const box&, const box&) = default;
};

/// The label of an entity, or the predicate of a relation, that has none.
inline constexpr label_t unlabelled = ignored;

struct entity {
  label_t label = unlabelled;
  box bounds{};
  double score = 1;
};

/// `subject` and `object` are positions in the graph's entities.
struct relation {
  std::int32_t subject = 0;
  label_t predicate = unlabelled;
  std::int32_t object = 0;
  double score = 1;  ///< Of the whole triplet.
};

/// One predicate's part of a relation whose predicate is uncertain. `relation` is a position in the graph's relations.
struct predicate_share {
  std::int32_t relation = 0;
  label_t predicate = 0;
  double probability = 0;
};

/// The probability that one relation's `shares` give a predicate.
inline double share_of(label_t predicate, std::span<const predicate_share> shares) {
  const auto found = std::ranges::find(shares, predicate, &predicate_share::predicate);
  return found == shares.end() ? 0 : found->probability;
}

/// A relation's predicate that is not the likeliest of its shares was corrected by a person, and counts as certain.
inline bool is_likeliest(label_t predicate, std::span<const predicate_share> shares) {
  const double own = share_of(predicate, shares);
  return std::ranges::none_of(shares, [&](const predicate_share& share) { return share.probability > own; });
}

/// One image's annotations, detections or predictions. Labels and predicates are positions in a vocabulary.
struct graph {
  std::vector<entity> entities{};
  std::vector<relation> relations{};
  std::vector<predicate_share> shares{};  ///< In the order of their relations. A certain relation has none.
};

}  // namespace lt::scene
