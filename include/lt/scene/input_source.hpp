#pragma once

#include <span>
#include <utility>
#include <vector>

#include "lt/scene/config.hpp"
#include "lt/scene/crop_source.hpp"

namespace lt::scene::inline LT_TARGET {

/// Turns entity rows into the encoder's input: crops for a backbone, and otherwise rows of frozen features.
template <class T, Backend B>
class input_source {
 public:
  /// `table` must outlive it.
  input_source(const network_config& config, const scene_table& table, entity_inputs inputs)
      : table_(&table),
        width_(config.feature_width),
        crops_(table, std::move(inputs.images), config.crop_size),
        features_(std::move(inputs.features)) {}

  crop_source<B>& crops() { return crops_; }

  void load(std::span<const index_t> rows, T* out, nn::augmentation jitter = {}) {
    if (width_ == 0) return crops_.load(rows, out, jitter);
    staged_.resize(rows.size() * width_);
    auto next = staged_.begin();
    for (const index_t row : rows) {
      const index_t image = table_->image_of[row];
      const auto all = features_(image);
      const index_t first = (row - table_->first_entity[image]) * width_;
      require<shape_error>(first + width_ <= std::ssize(all), "input_source: image ", image, " has too few features");
      for (const float value : all.subspan(first, width_)) *next++ = static_cast<T>(value);
    }
    B::upload(staged_.data(), std::ssize(staged_), out);
  }

 private:
  const scene_table* table_;
  index_t width_;
  crop_source<B> crops_;
  feature_loader features_;
  std::vector<T> staged_;
};

}  // namespace lt::scene::inline LT_TARGET
