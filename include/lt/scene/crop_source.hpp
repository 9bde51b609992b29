#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "lt/core/buffer.hpp"
#include "lt/nn/crop.hpp"
#include "lt/scene/crop_stream.hpp"

namespace lt::scene::inline LT_TARGET {

/// Turns entity rows into standardised crops. They are cut on the host's threads, and augmented on the backend.
template <Backend B>
class crop_source {
 public:
  /// `table` must outlive it.
  crop_source(const scene_table& table, const entity_inputs& inputs, index_t size)
      : table_(&table), load_(inputs.reduced_images ? inputs.reduced_images : whole(inputs.images)), size_(size) {}
  crop_source(const crop_source&) = delete;
  crop_source& operator=(const crop_source&) = delete;

  index_t bytes(index_t crops) const { return crops * size_ * size_ * 3; }
  bool kept() const { return kept_; }

  /// Cuts every entity now and keeps the crops, so that no image is decoded again. `done` hears of each crop.
  void keep_all(const std::function<void()>& done = {}) {
    expect(rows_in_order(0, table_->entities()));
    make_room(table_->entities());
    for (index_t row = 0; row < table_->entities(); ++row) {
      B::upload(stream_->take(), bytes(1), crops_.data() + bytes(row));
      if (done) done();
    }
    stream_.reset();
    kept_ = true;
  }

  /// Says which rows `load` will be given, so that they are cut ahead. Without a right forecast the result is the same,
  /// and it expects the rows that follow the last one.
  void expect(row_forecast rows) {
    if (!kept_) stream_ = std::make_unique<crop_stream>(*table_, load_, size_, std::move(rows));
  }

  /// Writes the standardised crops of these entities.
  template <class T>
  void load(std::span<const index_t> rows, T* images, nn::augmentation jitter = {}) {
    const auto count = std::ssize(rows);
    if (!kept_) {
      stream(rows);
      in_order_.resize(count);
      std::iota(in_order_.begin(), in_order_.end(), 0);
      rows = in_order_;
    }
    if (rows_.size() < count) rows_ = buffer<index_t, B>(count);
    B::upload(rows.data(), count, rows_.data());
    nn::standardise(crops_.data(), vector_view<const index_t, B>{rows_.data(), count}, size_, images, jitter);
  }

 private:
  static reducing_loader whole(image_loader load) {
    return [load = std::move(load)](index_t image, const reduction_limit&) { return unreduced(load(image)); };
  }

  void make_room(index_t crops) {
    if (crops_.size() < bytes(crops)) crops_ = buffer<std::uint8_t, B>(bytes(crops));
  }

  void stream(std::span<const index_t> rows) {
    make_room(std::ssize(rows));
    auto open = std::move(stream_);  // A stream that has failed is not read again.
    for (index_t i = 0; i < std::ssize(rows); ++i) {
      if (!open || open->peek() != rows[i]) {
        open = std::make_unique<crop_stream>(*table_, load_, size_, onwards(rows.subspan(i)));
      }
      B::upload(open->take(), bytes(1), crops_.data() + bytes(i));
    }
    stream_ = std::move(open);
  }

  row_forecast onwards(std::span<const index_t> rows) const {
    return [given = std::vector(rows.begin(), rows.end()), rest = rows_in_order(rows.back() + 1, table_->entities()),
            i = std::size_t{0}]() mutable { return i < given.size() ? given[i++] : rest(); };
  }

  const scene_table* table_;
  reducing_loader load_;
  index_t size_;
  bool kept_ = false;
  std::unique_ptr<crop_stream> stream_;
  std::vector<index_t> in_order_;
  buffer<std::uint8_t, B> crops_;
  buffer<index_t, B> rows_;
};

}  // namespace lt::scene::inline LT_TARGET
