#pragma once

#include <algorithm>
#include <concepts>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "lt/core/buffer.hpp"
#include "lt/sample/input.hpp"

namespace lt {

struct cuda;

/// A label numbers a column, so labels stay below this.
inline constexpr index_t most_classes = index_t{1} << 24;

inline namespace LT_TARGET {
namespace training {

/// Labels of any integer type and backend, on the host. A `classes` of 0 stands for any number.
/// @throws lt::value_error if one is neither a class nor lt::ignored.
template <IntegerRange Labels>
std::vector<label_t> checked_labels(const char* who, const Labels& labels, index_t classes) {
  require(classes >= 0 && classes <= most_classes, who, ": there are ", classes, " classes, not 0 to 2^24");
  const index_t limit = classes > 0 ? classes : most_classes;
  std::vector<label_t> narrow;
  for (const auto label : to_host(labels)) {
    require(std::cmp_greater_equal(+label, ignored) && std::cmp_less(+label, limit), who, ": row ", narrow.size(),
            " has label ", +label, ", outside 0 to ", limit - 1);
    narrow.push_back(static_cast<label_t>(+label));
  }
  return narrow;
}

/// A matrix as it is, or flat storage as the matrix that `reshape(values)` makes of it.
template <class Tensor, class Reshape>
matrix_view<const value_of<const Tensor>, backend_of<const Tensor>> as_rows(const Tensor& tensor, Reshape reshape) {
  if constexpr (!VectorLike<const Tensor>) {
    return as_matrix(tensor);
  } else {
    if constexpr (MatrixLike<const Tensor>) {
      if (tensor.shape().size() != 1) return as_matrix(tensor);
    }
    return reshape(as_vector(tensor));
  }
}

template <class Tensor, class R, class B>
concept Holds = std::same_as<value_of<const Tensor>, R> && std::same_as<backend_of<const Tensor>, B>;

}  // namespace training

/// Rows of features with a class each. It views the features, which must outlive it, and keeps a copy of the labels.
template <class R = float, class B = host>
class labelled {
  static_assert(Backend<B> && std::floating_point<R>, "features must be float or double, on an lt::Backend");

 public:
  /// `features` is a matrix, or flat storage such as a thrust::device_vector that holds the rows one after another.
  /// `labels` are integers from 0, on any backend; lt::ignored leaves a row out. There are as many classes as the
  /// largest label needs, unless `classes` asks for more.
  /// @throws lt::shape_error if there is not one label a row, and lt::value_error for no data or a label out of range.
  template <training::Holds<R, B> Features, IntegerRange Labels>
  labelled(const Features& features, const Labels& labels, index_t classes = 0) {
    const auto narrow = training::checked_labels("labelled", labels, classes);
    const auto rows = std::ssize(narrow);
    require(rows > 0 && std::ranges::max(narrow) >= 0, "labelled: there is no row with a label");
    counts_.resize(std::max<index_t>(classes, std::ranges::max(narrow) + 1));
    for (const label_t label : narrow) {
      if (label != ignored) ++counts_[label];
    }
    labels_ = buffer<label_t, B>(narrow);
    features_ = training::as_rows(features, [&](auto flat) {
      require<shape_error>(flat.size % rows == 0, "labelled: ", rows, " labels for ", flat.size, " feature values");
      return as_matrix(flat, rows, flat.size / rows);
    });
    require<shape_error>(features_.rows == rows && features_.cols > 0, "labelled: ", rows, " labels for ",
                         features_.rows, " x ", features_.cols, " features");
  }

  matrix_view<const R, B> features() const { return features_; }
  vector_view<const label_t, B> labels() const { return labels_.view(); }
  index_t rows() const { return features_.rows; }
  index_t classes() const { return std::ssize(counts_); }

  /// The number of rows of each class.
  std::vector<index_t> counts() const { return counts_; }

  /// The number of rows that are not lt::ignored.
  index_t labelled_rows() const { return std::reduce(counts_.begin(), counts_.end()); }

 private:
  matrix_view<const R, B> features_;
  buffer<label_t, B> labels_;
  std::vector<index_t> counts_;
};

template <class Features, class Labels>
labelled(const Features&, const Labels&, index_t = 0) -> labelled<value_of<const Features>, backend_of<const Features>>;

namespace training {

/// Nothing can be deduced from `{features, labels}`, so a function that takes them bare has an overload for each type
/// and backend. This stands in for lt::labelled there, because it can be tried without the backend's header.
template <class R, class B>
struct braced {
  template <Holds<R, B> Features, IntegerRange Labels>
  braced(const Features& features, const Labels& labels, index_t classes = 0)
      : data(std::make_shared<labelled<R, B>>(features, labels, classes)) {}

  std::shared_ptr<const labelled<R, B>> data;
};

}  // namespace training
}  // namespace LT_TARGET
}  // namespace lt
