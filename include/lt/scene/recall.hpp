#pragma once

// Recall of scene graphs under the protocol of Scene-Graph-Benchmark (Tang et al.). docs/evaluation.md defines it.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "lt/core/error.hpp"
#include "lt/scene/graph.hpp"

namespace lt::scene {

/// What becomes of an image for which no relation was predicted.
enum class protocol {
  standard,  ///< It scores 0.
  sgb,       ///< It is left out, as in Scene-Graph-Benchmark's own code. That inflates recall.
};

struct recall_options {
  protocol rules = protocol::standard;
  std::vector<index_t> ks = {20, 50, 100};  ///< How many triplets of each image count.
  double least_overlap = 0.5;               ///< The IoU that both boxes of a hit need.
};

/// The figures for one K, as shares from 0 to 1.
struct recall_at {
  index_t k = 0;
  double recall = 0;
  double mean_recall = 0;
  double f = 0;                     ///< The harmonic mean of those two.
  double ng_recall = 0;             ///< Without the graph constraint.
  double ng_mean_recall = 0;        ///< Likewise.
  std::optional<double> zero_shot;  ///< Needs training statistics, and a true triplet that they lack.
  std::optional<double> head;       ///< Mean recall over a third of the predicates; needs training statistics.
  std::optional<double> middle;
  std::optional<double> tail;
  std::vector<double> per_class;  ///< 0 for a predicate without true rows.
};

struct recall_report {
  std::vector<recall_at> at;               ///< In the order of `recall_options::ks`.
  std::optional<double> entity_accuracy;   ///< Only if every prediction has its image's true boxes, in their order.
  index_t images = 0;                      ///< Those with true rows, less any that the protocol leaves out.
  index_t images_without_predictions = 0;  ///< Of those with true rows.
  std::vector<index_t> true_rows;          ///< Per predicate, in the images that were scored.

  /// @throws lt::value_error if `k` was not scored.
  const recall_at& at_k(index_t k) const {
    const auto found = std::ranges::find(at, k, &recall_at::k);
    require(found != at.end(), "recall_report: K = ", k, " was not scored");
    return *found;
  }
};

}  // namespace lt::scene

namespace lt::scene::inline LT_TARGET {

/// Intersection over union, with 1 added to every width and height.
inline double overlap(const box& a, const box& b) {
  const auto area = [](const box& c) { return std::max(c.x2 - c.x1 + 1, 0.0) * std::max(c.y2 - c.y1 + 1, 0.0); };
  const double both = area({std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)});
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

/// The subject's label, the predicate and the object's label of a relation.
/// @throws lt::value_error if it names an entity that the graph lacks.
inline std::array<label_t, 3> triplet(const graph& g, const relation& r) {
  const auto count = std::ssize(g.entities);
  require(r.subject >= 0 && r.subject < count && r.object >= 0 && r.object < count, "a relation joins entities ",
          r.subject, " and ", r.object, " of ", count);
  return {g.entities[r.subject].label, r.predicate, g.entities[r.object].label};
}

/// The relations that have a predicate, in their order.
/// @throws lt::value_error if one joins a missing or unlabelled entity, or its score is NaN.
inline std::vector<const relation*> labelled_relations(const graph& g) {
  std::vector<const relation*> kept;
  kept.reserve(g.relations.size());
  for (const relation& r : g.relations) {
    if (r.predicate < 0) continue;
    const auto [subject, predicate, object] = triplet(g, r);
    const auto row = &r - g.relations.data();
    require(subject >= 0 && object >= 0, "relation ", row, " joins an entity that has no label");
    require(!std::isnan(r.score), "relation ", row, " has a score that is not a number");
    kept.push_back(&r);
  }
  return kept;
}

/// What zero-shot recall and the head, middle and tail need to know of the training split.
class training_statistics {
 public:
  void add(const graph& g) {
    for (const relation& r : g.relations) {
      if (r.predicate < 0) continue;
      seen_.insert(triplet(g, r));
      if (r.predicate >= std::ssize(counts_)) counts_.resize(r.predicate + 1);
      ++counts_[r.predicate];
    }
  }

  index_t count(label_t predicate) const { return predicate < std::ssize(counts_) ? counts_.at(predicate) : 0; }
  bool has(const std::array<label_t, 3>& labels) const { return seen_.contains(labels); }

  /// The first `predicates` predicates, commonest first, and equally common ones by their number.
  std::vector<label_t> by_count(label_t predicates) const {
    std::vector<label_t> order(predicates);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](label_t p) { return count(p); });
    return order;
  }

 private:
  std::vector<index_t> counts_;
  std::set<std::array<label_t, 3>> seen_;
};

/// Scores one image at a time, in memory that does not grow with their number. An image of n predicted and t true
/// relations takes O(n + K log K + K t) time.
class recall_scorer {
 public:
  /// `predicates` is the size of the data set's vocabulary, which mean recall divides by.
  /// @throws lt::value_error without a predicate, or for a K under 1.
  explicit recall_scorer(label_t predicates, recall_options options = {},
                         std::optional<training_statistics> training = std::nullopt)
      : predicates_(predicates), options_(std::move(options)), training_(std::move(training)) {
    require(predicates > 0, "recall_scorer: there are ", predicates, " predicates");
    require(!options_.ks.empty() && std::ranges::min(options_.ks) > 0, "recall_scorer: needs Ks of at least 1");
    require(options_.least_overlap > 0 && options_.least_overlap <= 1, "recall_scorer: the overlap ",
            options_.least_overlap, " is not in (0, 1]");
    true_rows_.resize(predicates);
    images_with_.resize(predicates);
    constrained_.assign(options_.ks.size(), {.per_class = std::vector<double>(predicates)});
    unconstrained_ = constrained_;
  }

  /// Relations without a predicate are passed over in both graphs. A predicted label outside the vocabulary takes its
  /// place in the ranking and hits nothing. Pass an empty graph for an image without a prediction.
  /// @throws lt::value_error, having counted nothing, for a relation to a missing or unlabelled entity, a true
  /// predicate outside the vocabulary, or a score that is NaN.
  void add(const graph& truth, const graph& predicted) {
    const std::vector<const relation*> rows = labelled_relations(truth);
    std::vector<const relation*> all = labelled_relations(predicted);
    for (const relation* row : rows) {
      require(row->predicate < predicates_, "true predicate ", row->predicate, " is not among the ", predicates_);
    }
    count_entities(truth, predicted);
    if (rows.empty()) return;
    if (all.empty()) {
      ++images_without_predictions_;
      if (options_.rules == protocol::sgb) return;
    }

    const std::vector<row_weight> weights = weigh(truth, rows);
    std::vector<const relation*> best = best_of_each_pair(predicted, all);
    count_hits(truth, rows, weights, predicted, best, constrained_);
    count_hits(truth, rows, weights, predicted, all, unconstrained_);
  }

  /// The figures so far. They are 0 before any image has been scored.
  recall_report report() const {
    recall_report out{
        .images = images_, .images_without_predictions = images_without_predictions_, .true_rows = true_rows_};
    if (same_boxes_ && any_boxes_ && entities_ > 0) {
      out.entity_accuracy = mean(static_cast<double>(right_entities_), entities_);
    }
    const std::vector<label_t> order = training_.value_or(training_statistics{}).by_count(predicates_);
    const std::span<const label_t> all(order);
    const std::size_t head = all.size() / 3;
    const std::size_t middle = (all.size() - head) / 2;
    for (std::size_t i = 0; i < options_.ks.size(); ++i) {
      const sums& with = constrained_[i];
      recall_at at{.k = options_.ks[i],
                   .recall = mean(with.recall, images_),
                   .mean_recall = class_mean(with, all),
                   .ng_recall = mean(unconstrained_[i].recall, images_),
                   .ng_mean_recall = class_mean(unconstrained_[i], all)};
      if (at.recall > 0) at.f = 2 * at.recall * at.mean_recall / (at.recall + at.mean_recall);
      if (zero_shot_images_ > 0) at.zero_shot = mean(with.zero_shot, zero_shot_images_);
      if (training_ && head > 0) {
        at.head = class_mean(with, all.first(head));
        at.middle = class_mean(with, all.subspan(head, middle));
        at.tail = class_mean(with, all.subspan(head + middle));
      }
      for (label_t p = 0; p < predicates_; ++p) at.per_class.push_back(mean(with.per_class[p], images_with_[p]));
      out.at.push_back(std::move(at));
    }
    return out;
  }

 private:
  /// Recalls of single images, summed.
  struct sums {
    double recall = 0;
    double zero_shot = 0;
    std::vector<double> per_class;
  };

  /// What a hit on a true row adds to each of its image's recalls.
  struct row_weight {
    double recall = 0;
    double zero_shot = 0;
    double in_class = 0;
  };

  static double mean(double sum, index_t count) { return count > 0 ? sum / static_cast<double>(count) : 0; }

  double class_mean(const sums& totals, std::span<const label_t> classes) const {
    double sum = 0;
    for (const label_t p : classes) sum += mean(totals.per_class[p], images_with_[p]);
    return mean(sum, std::ssize(classes));
  }

  void count_entities(const graph& truth, const graph& predicted) {
    const bool given = !predicted.entities.empty();
    if (!given && options_.rules == protocol::sgb) return;
    // Nearly equal is enough, since other programs round the boxes that they write.
    const auto same_box = [](const entity& a, const entity& b) {
      const box& p = a.bounds;
      const box& q = b.bounds;
      return std::max({std::abs(p.x1 - q.x1), std::abs(p.y1 - q.y1), std::abs(p.x2 - q.x2), std::abs(p.y2 - q.y2)}) < 1;
    };
    any_boxes_ = any_boxes_ || given;
    same_boxes_ = same_boxes_ && (!given || std::ranges::equal(truth.entities, predicted.entities, same_box));
    for (std::size_t i = 0; same_boxes_ && i < truth.entities.size(); ++i) {
      if (truth.entities[i].label < 0) continue;
      ++entities_;
      right_entities_ += given && truth.entities[i].label == predicted.entities[i].label;
    }
  }

  /// Also counts the image into every denominator that it belongs to.
  std::vector<row_weight> weigh(const graph& truth, const std::vector<const relation*>& rows) {
    const auto unseen = [&](const relation* row) { return training_ && !training_->has(triplet(truth, *row)); };
    const index_t unseen_rows = std::ranges::count_if(rows, unseen);
    std::vector<index_t> in_class(predicates_);
    for (const relation* row : rows) {
      images_with_[row->predicate] += in_class[row->predicate]++ == 0;
      ++true_rows_[row->predicate];
    }
    ++images_;
    zero_shot_images_ += unseen_rows > 0;
    std::vector<row_weight> weights;
    weights.reserve(rows.size());
    for (const relation* row : rows) {
      weights.push_back({mean(1, std::ssize(rows)), mean(unseen(row), unseen_rows), mean(1, in_class[row->predicate])});
    }
    return weights;
  }

  /// The graph constraint. Of equal scores, the first in the file stays.
  std::vector<const relation*> best_of_each_pair(const graph& g, const std::vector<const relation*>& all) {
    const std::size_t n = g.entities.size();
    if (pair_best_.size() < n * n) pair_best_.resize(n * n);
    const auto slot = [&](const relation* r) -> const relation*& { return pair_best_[r->subject * n + r->object]; };
    std::vector<const relation*> best;
    best.reserve(std::min(all.size(), n * n));
    for (const relation* r : all) {
      if (slot(r) == nullptr || r->score > slot(r)->score) slot(r) = r;
    }
    for (const relation* r : all) {
      if (slot(r) == r) best.push_back(std::exchange(slot(r), nullptr));
    }
    return best;
  }

  void count_hits(const graph& truth, const std::vector<const relation*>& rows, const std::vector<row_weight>& weights,
                  const graph& predicted, std::vector<const relation*>& ranked, std::vector<sums>& totals) const {
    const auto before = [](const relation* a, const relation* b) {
      return a->score > b->score || (a->score == b->score && a < b);
    };
    const auto last = ranked.begin() + std::min<index_t>(std::ranges::max(options_.ks), std::ssize(ranked));
    std::nth_element(ranked.begin(), last, ranked.end(), before);
    std::sort(ranked.begin(), last, before);

    const auto matches = [&](std::int32_t true_end, std::int32_t predicted_end) {
      const entity& a = truth.entities[true_end];
      const entity& b = predicted.entities[predicted_end];
      return a.label == b.label && overlap(a.bounds, b.bounds) >= options_.least_overlap;
    };
    for (std::size_t t = 0; t < rows.size(); ++t) {
      const relation& row = *rows[t];
      const auto hit = std::find_if(ranked.begin(), last, [&](const relation* r) {
        return r->predicate == row.predicate && matches(row.subject, r->subject) && matches(row.object, r->object);
      });
      for (std::size_t i = 0; hit != last && i < totals.size(); ++i) {
        if (hit - ranked.begin() >= options_.ks[i]) continue;
        totals[i].recall += weights[t].recall;
        totals[i].zero_shot += weights[t].zero_shot;
        totals[i].per_class[row.predicate] += weights[t].in_class;
      }
    }
  }

  label_t predicates_;
  recall_options options_;
  std::optional<training_statistics> training_;
  std::vector<sums> constrained_;  // One for each K.
  std::vector<sums> unconstrained_;
  std::vector<index_t> true_rows_;
  std::vector<index_t> images_with_;
  std::vector<const relation*> pair_best_;  // All null between images.
  index_t images_ = 0;
  index_t images_without_predictions_ = 0;
  index_t zero_shot_images_ = 0;
  index_t entities_ = 0;
  index_t right_entities_ = 0;
  bool same_boxes_ = true;
  bool any_boxes_ = false;
};

}  // namespace lt::scene::inline LT_TARGET
