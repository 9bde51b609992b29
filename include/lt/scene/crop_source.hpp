#pragma once

#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "lt/backend/host/threads.hpp"
#include "lt/core/buffer.hpp"
#include "lt/nn/crop.hpp"
#include "lt/scene/image.hpp"
#include "lt/scene/table.hpp"

namespace lt::scene::inline LT_TARGET {

/// Turns entity rows into standardised crops. Images are decoded on the host's threads, and cropped on the backend.
template <Backend B>
class crop_source {
 public:
  /// `table` must outlive it.
  crop_source(const scene_table& table, image_loader load, index_t size)
      : table_(&table), load_(std::move(load)), size_(size) {}

  index_t bytes(index_t crops) const { return crops * size_ * size_ * 3; }

  /// Cuts every entity now and keeps the crops, so that no image is decoded again.
  void keep_all() {
    std::vector<index_t> rows(table_->entities());
    std::iota(rows.begin(), rows.end(), 0);
    cut(rows);
    kept_ = true;
  }

  /// Writes the standardised crops of these entities.
  template <class T>
  void load(std::span<const index_t> rows, T* images, nn::augmentation jitter = {}) {
    const auto count = std::ssize(rows);
    if (!kept_) {
      cut(rows);
      in_order_.resize(count);
      std::iota(in_order_.begin(), in_order_.end(), 0);
      rows = in_order_;
    }
    nn::standardise(crops_.data(), vector_view<const index_t, B>{uploaded(rows.data(), count, rows_), count}, size_,
                    images, jitter);
  }

 private:
  template <class T>
  static const T* uploaded(const T* values, index_t count, buffer<T, B>& to) {
    if (to.size() < count) to = buffer<T, B>(count);
    B::upload(values, count, to.data());
    return to.data();
  }

  /// Rows of one image are cut from one decoding, wherever they stand in `rows`.
  void cut(std::span<const index_t> rows) {
    if (crops_.size() < bytes(std::ssize(rows))) crops_ = buffer<std::uint8_t, B>(bytes(std::ssize(rows)));
    std::map<index_t, std::vector<index_t>> places;
    for (index_t i = 0; i < std::ssize(rows); ++i) places[table_->image_of[rows[i]]].push_back(i);
    const std::vector<std::pair<index_t, std::vector<index_t>>> visits(places.begin(), places.end());

    const index_t group = 4 * threads::count();
    for (index_t first = 0; first < std::ssize(visits); first += group) {
      const index_t count = std::min(group, std::ssize(visits) - first);
      std::vector<rgb_image> images(count);
      threads::for_tasks(count, [&](index_t i) { images[i] = load_(visits[first + i].first); });
      for (index_t i = 0; i < count; ++i) cut(images[i], rows, visits[first + i].second);
    }
  }

  void cut(const rgb_image& image, std::span<const index_t> rows, const std::vector<index_t>& places) {
    require<shape_error>(
        image.width > 0 && image.height > 0 && std::ssize(image.pixels) == index_t{3} * image.width * image.height,
        "crop_source: ", image.pixels.size(), " bytes are not ", image.width, " x ", image.height, " x 3");
    std::vector<nn::crop_request> requests;
    for (const index_t place : places) {
      const framed_box& b = table_->boxes[rows[place]];
      requests.push_back({b.x1, b.y1, b.x2, b.y2, place});
    }
    const auto count = std::ssize(requests);
    nn::crop(
        nn::image_view<B>{uploaded(image.pixels.data(), std::ssize(image.pixels), pixels_), image.width, image.height},
        {uploaded(requests.data(), count, requests_), count}, size_, crops_.data());
  }

  const scene_table* table_;
  image_loader load_;
  index_t size_;
  bool kept_ = false;
  std::vector<index_t> in_order_;
  buffer<std::uint8_t, B> crops_, pixels_;
  buffer<nn::crop_request, B> requests_;
  buffer<index_t, B> rows_;
};

}  // namespace lt::scene::inline LT_TARGET
