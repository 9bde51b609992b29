// DETR and its descendants, as Hugging Face's transformers defines their inputs and outputs.

#include <algorithm>
#include <cmath>

#include "dt2/detect/class_names.hpp"
#include "dt2/detect/parts.hpp"
#include "dt2/io/resample.hpp"
#include "dt2/signals/model_file.hpp"

namespace dt2 {
namespace {

/// What preprocessor_config.json says.
struct detr_input {
  std::optional<image_size> size;  ///< Whatever the image's shape.
  int shortest = 800;
  int longest = 1333;
  channel_scaling scaling;

  void read(json::value config) {
    read_size(config);
    const auto factor = signals::given(config, "rescale_factor");
    double scale = factor ? json::number(*factor, "rescale_factor") : 1.0 / 255;
    if (!signals::flag(config, "do_rescale", true)) scale = 1;
    scaling.scale.fill(scale);
    for (std::size_t c = 0; c < 3 && signals::flag(config, "do_normalize", true); ++c) {
      const auto of_channel = [&](std::string_view key) {
        const json::value v = json::member(config, key);
        return json::number(v.is_array() && json::list(v, key).size() == 3 ? v.at(c).value_unsafe() : v, key);
      };
      const double deviation = of_channel("image_std");
      if (deviation <= 0) json::fail("image_std must be positive");
      scaling.scale[c] /= deviation;
      scaling.shift[c] = -of_channel("image_mean") / deviation;
    }
  }

  image_size size_for(const rgb_image& image) const {
    if (size) return *size;
    const auto [low, high] = std::minmax(image.width, image.height);
    const double side = std::min<double>(shortest, 1.0 * longest * low / high);
    const int across = std::max(1, static_cast<int>(std::rint(side)));
    const int along = across == low && high <= longest + 1 ? high : static_cast<int>(side * high / low);
    return image.width < image.height ? image_size{across, along} : image_size{along, across};
  }

 private:
  void read_size(json::value config) {
    const auto side = [](json::value v) {
      const std::int64_t pixels = json::integer(v, "size");
      if (pixels < 1 || pixels > largest_detector_side) json::fail("size must be from 1 to ", largest_detector_side);
      return static_cast<int>(pixels);
    };
    const json::value given = json::member(config, "size");
    if (signals::given(given, "height")) {
      size = {side(json::member(given, "width")), side(json::member(given, "height"))};
      return;
    }
    shortest = side(given.is_object() ? json::member(given, "shortest_edge") : given);
    if (const auto limit =
            given.is_object() ? signals::given(given, "longest_edge") : signals::given(config, "max_size")) {
      longest = side(*limit);
    }
  }
};

class detr_detector final : public detector {
 public:
  detr_detector(onnx::session session, const std::string& model)
      : session_(std::move(session)), classes_(configured_class_names(model)) {
    const hub_options hub = hub_options::from_environment();
    signals::read_model_file(model, "config.json", hub, [&](json::value config) {
      const std::string type = signals::text_or(config, "model_type", "detr");
      has_no_object_ = type == "detr" || type == "yolos" || type == "table-transformer";
    });
    signals::read_model_file(model, "preprocessor_config.json", hub, [&](json::value config) { input_.read(config); });
    const onnx::port* pixels = session_.input("pixel_values");
    if (pixels == nullptr) reject(session_.file().string(), "has no input pixel_values");
    if (const auto fixed = fixed_input_size(session_, *pixels)) input_.size = fixed;
  }

  const std::vector<std::string>& classes() const override { return classes_; }

  std::vector<lt::scene::entity> detect(const rgb_image& image, std::optional<double> threshold,
                                        std::size_t most) const override {
    const auto outputs = session_.run(inputs_for(image), {"logits", "pred_boxes"});
    const std::int64_t columns = std::ssize(classes_) + has_no_object_;
    outputs[0].require_shape({1, -1, columns});
    outputs[1].require_shape({1, outputs[0].extents[1], 4});
    const auto logits = finite_values(outputs[0]);
    const auto boxes = finite_values(outputs[1]);

    std::vector<lt::scene::entity> found;
    for (std::int64_t query = 0; query < outputs[0].extents[1]; ++query) {
      const auto row = logits.subspan(query * columns, columns);
      const auto best = std::ranges::max_element(row.first(classes_.size()));
      // The inverse of a softmax over all the columns, or of the best one's sigmoid.
      double inverse = has_no_object_ ? 0 : 1 + std::exp(-double{*best});
      for (const double logit : row.first(has_no_object_ ? columns : 0)) inverse += std::exp(logit - *best);
      if (1 / inverse <= threshold.value_or(0.5)) continue;
      const auto b = boxes.subspan(4 * query);
      found.push_back({static_cast<lt::label_t>(best - row.begin()), centred_box(b[0], b[1], b[2], b[3]), 1 / inverse});
    }
    sort_by_score(found);
    return in_pixels(found, {0, 0, 1, 1}, image, most);
  }

 private:
  onnx::named_tensors inputs_for(const rgb_image& image) const {
    const image_size size = input_.size_for(image);
    onnx::named_tensors inputs{{"pixel_values", image_tensor(resample(image, size), input_.scaling)}};
    if (const onnx::port* mask = session_.input("pixel_mask"); mask != nullptr && mask->extents.size() == 3) {
      // Some exports fix the mask's size. Nothing is padded, so ones of any size mean the same.
      const auto side = [&](int axis, int otherwise) {
        return mask->extents[axis] > 0 ? std::min<std::int64_t>(mask->extents[axis], largest_detector_side) : otherwise;
      };
      const onnx::shape extents{1, side(1, size.height), side(2, size.width)};
      inputs["pixel_mask"] = onnx::make_tensor(std::vector<std::int64_t>(extents[1] * extents[2], 1), extents);
    }
    return inputs;
  }

  onnx::session session_;
  std::vector<std::string> classes_;
  bool has_no_object_ = true;  ///< Whether a last column stands for no object; otherwise each class has a sigmoid.
  detr_input input_;
};

}  // namespace

std::unique_ptr<detector> open_detr(const onnx::session& session, const std::string& model) {
  return std::make_unique<detr_detector>(session, model);
}

}  // namespace dt2
