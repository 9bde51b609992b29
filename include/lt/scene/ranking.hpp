#pragma once

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "lt/core/error.hpp"
#include "lt/scene/graph.hpp"

namespace lt::scene {

struct ranking_options {
  index_t top = 100;
  double min_score = 0;
};

inline namespace LT_TARGET {

/// Keeps the union of an image's best `top` triplets with and without the graph constraint, in bounded memory.
/// Both lie within the `top` pairs that have the best triplets, so only those pairs' scores are kept.
class triplet_ranking {
 public:
  explicit triplet_ranking(ranking_options options) : options_(options), floor_(options.min_score) {
    require(options.top > 0, "ranking: top is ", options.top, ", and must be at least 1");
  }

  /// A triplet's score is `factor` times its predicate's, of which `peak` is the largest.
  void add(std::int32_t subject, std::int32_t object, double factor, float peak, std::span<const float> scores) {
    if (factor * peak < floor_) return;
    pairs_.push_back({subject, object, factor, factor * peak, {scores.begin(), scores.end()}});
    if (std::ssize(pairs_) / 2 > options_.top) prune();
  }

  /// Best first; equal scores by subject, object and predicate.
  std::vector<relation> take() {
    prune();
    std::vector<relation> triplets;
    std::vector<relation> constrained;
    for (const candidate& pair : pairs_) {
      const auto best = std::ranges::max_element(pair.scores) - pair.scores.begin();
      constrained.push_back({pair.subject, static_cast<label_t>(best), pair.object, pair.best});
      for (label_t p = 0; p < std::ssize(pair.scores); ++p) {
        const double score = pair.factor * pair.scores[p];
        if (score >= floor_) triplets.push_back({pair.subject, p, pair.object, score});
      }
    }
    const auto key = [](const relation& r) { return std::tuple(-r.score, r.subject, r.object, r.predicate); };
    keep_best(triplets, key);
    triplets.insert(triplets.end(), constrained.begin(), constrained.end());
    std::ranges::sort(triplets, {}, key);
    triplets.erase(std::ranges::unique(triplets, {}, key).begin(), triplets.end());
    return triplets;
  }

 private:
  struct candidate {
    std::int32_t subject, object;
    double factor, best;
    std::vector<float> scores;
  };

  /// Leaves the last of the best at the back.
  template <class T, class Key>
  void keep_best(std::vector<T>& items, Key key) const {
    if (std::ssize(items) < options_.top) return;
    std::ranges::nth_element(items, items.begin() + (options_.top - 1), {}, key);
    items.resize(options_.top);
  }

  void prune() {
    keep_best(pairs_, [](const candidate& c) { return std::tuple(-c.best, c.subject, c.object); });
    if (std::ssize(pairs_) == options_.top) floor_ = pairs_.back().best;
  }

  ranking_options options_;
  double floor_;
  std::vector<candidate> pairs_;
};

}  // namespace LT_TARGET
}  // namespace lt::scene
