#pragma once

#include <algorithm>
#include <vector>

#include "lt/core/error.hpp"
#include "lt/scene/graph.hpp"

namespace lt::scene {

/// A box, and the corner that all boxes of its image stay within.
struct framed_box {
  float x1, y1, x2, y2;
  float frame_width, frame_height;
};

/// The entities and relations of many images, one after another.
struct scene_table {
  std::vector<index_t> first_entity{0};    ///< Of each image, and one past the last.
  std::vector<index_t> first_relation{0};  ///< Likewise.

  std::vector<label_t> labels;  ///< Of each entity; `unlabelled` also stands for a class that the model lacks.
  std::vector<framed_box> boxes;
  std::vector<index_t> image_of;

  std::vector<label_t> predicates;  ///< Of each relation.
  std::vector<index_t> ends;        ///< The subject's and the object's entity row, for each relation.

  index_t images() const { return std::ssize(first_entity) - 1; }
  index_t entities() const { return std::ssize(labels); }
  index_t relations() const { return std::ssize(predicates); }

  /// Appends an image, less its relations that have no predicate.
  /// @throws lt::value_error if a relation names an entity that the graph lacks.
  void add(const graph& image) {
    const index_t first = entities();
    const auto count = std::ssize(image.entities);
    for (const relation& r : image.relations) {
      require(r.subject >= 0 && r.subject < count && r.object >= 0 && r.object < count,
              "scene_table: a relation joins entities ", r.subject, " and ", r.object, " of ", count);
    }
    double width = 1;
    double height = 1;
    for (const entity& e : image.entities) {
      width = std::max(width, e.bounds.x2);
      height = std::max(height, e.bounds.y2);
    }
    for (const entity& e : image.entities) {
      const auto f = [](double value) { return static_cast<float>(value); };
      labels.push_back(e.label);
      boxes.push_back({f(e.bounds.x1), f(e.bounds.y1), f(e.bounds.x2), f(e.bounds.y2), f(width), f(height)});
      image_of.push_back(images());
    }
    for (const relation& r : image.relations) {
      if (r.predicate == unlabelled) continue;
      predicates.push_back(r.predicate);
      ends.insert(ends.end(), {first + r.subject, first + r.object});
    }
    first_entity.push_back(entities());
    first_relation.push_back(relations());
  }
};

}  // namespace lt::scene
