#pragma once

// What every reader of annotations demands, whatever the format. Each check throws a json::fault.

#include <cmath>

#include "dt2/io/json_parser.hpp"
#include "dt2/io/limits.hpp"
#include "lt/scene/graph.hpp"

namespace dt2 {

/// `written` is the box as the file has it, and `order` what its four numbers mean there.
inline lt::scene::box checked_box(const lt::scene::box& b, json::value written, std::string_view order) {
  for (const double x : {b.x1, b.y1, b.x2, b.y2}) {
    if (std::abs(x) > limits::coordinate) {
      json::fail("box ", json::excerpt(written), " lies beyond the limit of ", limits::coordinate, " pixels");
    }
  }
  if (b.x2 < b.x1 || b.y2 < b.y1) json::fail("box ", json::excerpt(written), " is inverted; the order is ", order);
  return b;
}

inline void check_entity_count(std::size_t count) {
  if (count > limits::entities_per_image) {
    json::fail("the image has more entities than the limit of ", limits::entities_per_image);
  }
}

}  // namespace dt2
