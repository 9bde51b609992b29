#pragma once

#include <algorithm>
#include <vector>

#include "lt/core/buffer.hpp"
#include "lt/nn/softmax.hpp"

namespace lt::inline LT_TARGET {

/// logits = features * weights + bias.
template <class R = float, Backend B = host>
class linear_classifier {
 public:
  linear_classifier() = default;

  /// All zeros.
  linear_classifier(index_t features, index_t classes) : values_(features + 1, classes) {}

  /// From the values that `to_host(classifier.parameters())` gave: how a saved classifier comes back.
  /// @throws lt::shape_error if there are not `(features + 1) * classes` of them.
  linear_classifier(index_t features, index_t classes, const std::vector<R>& parameters)
      : values_(features + 1, classes, parameters) {}

  index_t features() const { return values_.rows() - 1; }
  index_t classes() const { return values_.cols(); }

  /// A row of weights for each feature, then the biases; a column for each class.
  matrix_view<R, B> parameters() { return values_.view(); }
  matrix_view<const R, B> parameters() const { return values_.view(); }
  matrix_view<const R, B> weights() const { return parameters().slice_rows(0, features()); }
  vector_view<const R, B> bias() const { return {parameters()[features()], classes()}; }

  /// Writes the logits of each row. Allocates nothing and does not wait.
  /// @throws lt::shape_error if the shapes do not fit.
  void logits(matrix_view<const R, B> rows, matrix_view<R, B> out) const {
    gemm(rows, weights(), out, {.bias = bias().data});
  }

  /// The most likely class of each row of a matrix, or of flat storage that holds the rows one after another.
  /// @throws lt::shape_error if the rows have another number of features.
  template <class Features>
  typename B::template vector<label_t> predict(const Features& input) const {
    matrix_view<const R, B> rows;
    if constexpr (MatrixLike<const Features>) {
      rows = as_matrix(input);
    } else {
      rows = as_matrix(input, as_vector(input).size / features(), features());
    }
    require<shape_error>(rows.cols == features(), "predict: the rows have ", rows.cols, " features, not ", features());
    auto labels = B::template zeros<label_t>(rows.rows);
    const index_t chunk = std::min(rows.rows, std::max<index_t>(256, (index_t{1} << 18) / classes()));
    matrix<R, B> scores(chunk, classes());
    for (index_t first = 0; first < rows.rows; first += chunk) {
      const auto part = scores.view().slice_rows(0, std::min(chunk, rows.rows - first));
      logits(rows.slice_rows(first, part.rows), part);
      nn::argmax(part, raw_pointer(labels) + first);
    }
    return labels;
  }

 private:
  matrix<R, B> values_;
};

}  // namespace lt::inline LT_TARGET
