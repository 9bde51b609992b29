// YOLO, as Ultralytics exports it.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "dt2/detect/class_names.hpp"
#include "dt2/detect/parts.hpp"
#include "dt2/io/json.hpp"
#include "dt2/io/resample.hpp"

namespace dt2 {
namespace {

/// An image in the middle of a grey canvas, as large as fits.
struct letterbox {
  rgb_image canvas;
  lt::scene::box covered;

  letterbox(const rgb_image& image, image_size size)
      : canvas{size.width, size.height, std::vector<std::uint8_t>(std::size_t{3} * size.width * size.height, 114)} {
    const double scale = std::min(1.0 * size.width / image.width, 1.0 * size.height / image.height);
    const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::rint(side * scale))); };
    const rgb_image inner = resample(image, {scaled(image.width), scaled(image.height)}, pixel_filter::sampled);
    const int left = (size.width - inner.width) / 2;
    const int top = (size.height - inner.height) / 2;
    for (std::int64_t y = 0; y < inner.height; ++y) {
      std::copy_n(&inner.pixels[3 * y * inner.width], 3 * inner.width,
                  &canvas.pixels[3 * ((top + y) * size.width + left)]);
    }
    covered = {1.0 * left, 1.0 * top, 1.0 * left + inner.width, 1.0 * top + inner.height};
  }
};

/// Non-maximum suppression within each class, of boxes that are sorted by score, until `most` remain.
std::vector<lt::scene::entity> suppress_duplicates(const std::vector<lt::scene::entity>& found, std::size_t most) {
  constexpr double most_overlap = 0.7;
  const auto area = [](const lt::scene::box& b) { return std::max(b.x2 - b.x1, 0.0) * std::max(b.y2 - b.y1, 0.0); };
  std::vector<lt::scene::entity> kept;
  for (auto next = found.begin(); next != found.end() && kept.size() < most; ++next) {
    const auto repeats = [&a = next->bounds, &next, &area](const lt::scene::entity& better) {
      const lt::scene::box& b = better.bounds;
      const double both =
          area({std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)});
      return better.label == next->label && both > most_overlap * (area(a) + area(b) - both);
    };
    if (std::ranges::none_of(kept, repeats)) kept.push_back(*next);
  }
  return kept;
}

class yolo_detector final : public detector {
 public:
  yolo_detector(onnx::session session, const std::string& model) : session_(std::move(session)) {
    const std::string file = session_.file().string();
    if (const std::string task = about("task"); !task.empty() && task != "detect") {
      reject(file, "its task is ", json_quote(task), ", not detect");
    }
    if (about("head").starts_with("RTDETR") || about("description").starts_with("Ultralytics rtdetr")) {
      reject(file, "Ultralytics' RT-DETR has a layout of its own; take an export from transformers");
    }
    size_ = fixed_input_size(session_, session_.inputs()[0]).value_or(exported_size());
    classes_ = about("names").empty() ? configured_class_names(model)
                                      : parse_class_names(about("names"), file + ": the names in its metadata");
  }

  const std::vector<std::string>& classes() const override { return classes_; }

  std::vector<lt::scene::entity> detect(const rgb_image& image, std::optional<double> threshold,
                                        std::size_t most) const override {
    const letterbox input(image, size_);
    const onnx::tensor output =
        session_.run({{session_.inputs()[0].name, image_tensor(input.canvas, {})}}, {session_.outputs()[0].name})[0];
    output.require_shape({1, -1, -1});
    const bool finished = is_finished(output);
    auto found = finished ? finished_boxes(output) : candidate_boxes(output);
    if (std::ranges::any_of(found, [](const auto& e) { return e.score < -1e-3 || e.score > 1.001; })) {
      reject(output.origin, "its scores are not from 0 to 1, so it is in another layout");
    }
    std::erase_if(found, [&](const auto& e) { return e.score <= threshold.value_or(0.25); });
    sort_by_score(found);
    return in_pixels(finished ? found : suppress_duplicates(found, most), input.covered, image, most);
  }

 private:
  std::string about(const std::string& key) const {
    const auto found = session_.metadata().find(key);
    return found != session_.metadata().end() ? found->second : "";
  }

  image_size exported_size() const {
    image_size size;
    const bool given = std::sscanf(about("imgsz").c_str(), "[%4d,%4d]", &size.height, &size.width) == 2;
    const auto [low, high] = std::minmax(size.width, size.height);
    return given && low > 0 && high <= largest_detector_side ? size : image_size{640, 640};
  }

  /// Whether the model has chosen its boxes itself. YOLOv5's candidates for one class have six columns too, but its
  /// exports name no task.
  bool is_finished(const onnx::tensor& output) const {
    if (about("end2end") == "True" || about("args").find("'nms': True") != std::string::npos) return true;
    const bool yolov5 = classes_.size() == 1 && about("task").empty() && !about("names").empty();
    return output.extents[2] == 6 && !yolov5;
  }

  /// Rows of x1, y1, x2, y2, score and class.
  std::vector<lt::scene::entity> finished_boxes(const onnx::tensor& output) const {
    output.require_shape({1, -1, 6});
    std::vector<lt::scene::entity> found;
    for (auto row = finite_values(output); !row.empty(); row = row.subspan(6)) {
      if (row[5] < 0 || row[5] >= static_cast<float>(classes_.size()) || row[5] != std::floor(row[5])) {
        reject(output.origin, "it gives the class ", row[5], ", but there are ", classes_.size(), " names");
      }
      found.push_back({static_cast<lt::label_t>(row[5]), {row[0], row[1], row[2], row[3]}, row[4]});
    }
    return found;
  }

  /// Centre x, centre y, width, height and the classes' scores: as columns, or, with objectness fifth, as rows.
  std::vector<lt::scene::entity> candidate_boxes(const onnx::tensor& output) const {
    const auto classes = std::ssize(classes_);
    const bool as_rows = output.extents[2] == 5 + classes;
    if (!as_rows && output.extents[1] != 4 + classes) {
      reject(output.origin, fmt::format("has the shape {}, where {} classes need [1, {}, N], [1, N, {}] or [1, N, 6]",
                                        output.extents, classes, 4 + classes, 5 + classes));
    }
    const auto values = finite_values(output);
    const std::int64_t count = output.extents[as_rows ? 1 : 2];
    const std::int64_t first = as_rows ? 5 : 4;
    std::vector<lt::scene::entity> found;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto at = [&](std::int64_t k) -> double { return values[as_rows ? i * (5 + classes) + k : k * count + i]; };
      lt::label_t best = 0;
      for (lt::label_t c = 1; c < classes; ++c) best = at(first + c) > at(first + best) ? c : best;
      found.push_back({best, centred_box(at(0), at(1), at(2), at(3)), at(first + best) * (as_rows ? at(4) : 1)});
    }
    return found;
  }

  onnx::session session_;
  image_size size_;
  std::vector<std::string> classes_;
};

}  // namespace

std::unique_ptr<detector> open_yolo(const onnx::session& session, const std::string& model) {
  return std::make_unique<yolo_detector>(session, model);
}

}  // namespace dt2
