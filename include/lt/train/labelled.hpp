#pragma once

#include <algorithm>
#include <concepts>
#include <utility>
#include <vector>

#include "lt/core/buffer.hpp"
#include "lt/sample/classes.hpp"

namespace lt::inline LT_TARGET {

/// Rows of features with a class each. It views the features, which must outlive it, and keeps a copy of the labels.
template <class R = float, Backend B = host>
class labelled {
 public:
  static constexpr index_t most_classes = index_t{1} << 24;

  /// `features` is a matrix, or flat storage such as a thrust::device_vector that holds the rows one after another.
  /// `labels` are integers from 0, on any backend; lt::ignored leaves a row out. There are as many classes as the
  /// largest label needs, unless `classes` asks for more.
  /// @throws lt::shape_error if there is not one label a row, and lt::value_error for no data or a label out of range.
  template <class Features, IntegerRange Labels>
    requires std::same_as<value_of<const Features>, R> && std::same_as<backend_of<const Features>, B>
  labelled(const Features& features, const Labels& labels, index_t classes = 0) : classes_(classes) {
    std::vector<label_t> narrow;
    const index_t limit = classes > 0 ? classes : most_classes;
    for (const auto label : to_host(labels)) {
      require(std::cmp_greater_equal(+label, ignored) && std::cmp_less(+label, limit), "labelled: row ", narrow.size(),
              " has label ", +label, ", outside 0 to ", limit - 1);
      narrow.push_back(static_cast<label_t>(+label));
    }
    const auto rows = std::ssize(narrow);
    require(rows > 0 && std::ranges::max(narrow) >= 0, "labelled: there is no row with a label");
    classes_ = std::max<index_t>(classes, std::ranges::max(narrow) + 1);
    labels_ = buffer<label_t, B>(narrow);
    if constexpr (MatrixLike<const Features>) {
      features_ = as_matrix(features);
    } else {
      features_ = as_matrix(features, rows, as_vector(features).size / rows);
    }
    require<shape_error>(features_.rows == rows && features_.cols > 0, "labelled: ", rows, " labels for ",
                         features_.rows, " x ", features_.cols, " features");
  }

  matrix_view<const R, B> features() const { return features_; }
  vector_view<const label_t, B> labels() const { return labels_.view(); }
  index_t rows() const { return features_.rows; }
  index_t classes() const { return classes_; }

  /// The number of rows of each class. Waits for the backend.
  std::vector<index_t> counts() const {
    std::vector<index_t> result(classes_);
    for (const label_t label : to_host(labels_)) {
      if (label != ignored) ++result[label];
    }
    return result;
  }

 private:
  matrix_view<const R, B> features_;
  buffer<label_t, B> labels_;
  index_t classes_;
};

template <class Features, class Labels>
labelled(const Features&, const Labels&, index_t = 0) -> labelled<value_of<const Features>, backend_of<const Features>>;

}  // namespace lt::inline LT_TARGET
