#pragma once

#include <vector>

#include "lt/core/backend.hpp"
#include "lt/core/view.hpp"

namespace lt {

/// Owns values in the memory of backend `B`, zero at first.
template <class T, class B = host>
class buffer {
 public:
  buffer() : buffer(0) {}
  explicit buffer(index_t size) : values_(B::template zeros<T>(size)) {}

  /// A copy of host values.
  explicit buffer(const std::vector<T>& values) : buffer(static_cast<index_t>(values.size())) {
    B::upload(values.data(), static_cast<index_t>(values.size()), data());
  }

  index_t size() const { return static_cast<index_t>(values_.size()); }
  T* data() { return raw_pointer(values_); }
  const T* data() const { return raw_pointer(values_); }

  /// Room for at least `wanted` values. If it has to grow for that, it loses those it had.
  T* at_least(index_t wanted) {
    if (size() < wanted) *this = buffer(wanted);
    return data();
  }

  vector_view<T, B> view() { return {data(), size()}; }
  vector_view<const T, B> view() const { return {data(), size()}; }

 private:
  typename B::template vector<T> values_;
};

/// Owns a dense, row-major matrix in the memory of backend `B`, zero at first.
template <class T, class B = host>
class matrix {
 public:
  matrix() = default;
  matrix(index_t rows, index_t cols) : values_(rows * cols), rows_(rows), cols_(cols) {}

  /// A copy of host values.
  /// @throws lt::shape_error if there are not `rows * cols` of them.
  matrix(index_t rows, index_t cols, const std::vector<T>& values) : values_(values), rows_(rows), cols_(cols) {
    require<shape_error>(values_.size() == rows * cols, "matrix: ", values_.size(), " values are not ", rows, " x ",
                         cols);
  }

  index_t rows() const { return rows_; }
  index_t cols() const { return cols_; }
  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  matrix_view<T, B> view() { return {data(), rows_, cols_}; }
  matrix_view<const T, B> view() const { return {data(), rows_, cols_}; }

 private:
  buffer<T, B> values_;
  index_t rows_ = 0;
  index_t cols_ = 0;
};

// These have data() and size() too, but it is view() that knows their backend.
template <class T, class B>
inline constexpr bool detail::has_own_view<buffer<T, B>> = true;
template <class T, class B>
inline constexpr bool detail::has_own_view<matrix<T, B>> = true;

/// Copies a vector or a matrix of any backend to the host, row after row. Waits for the backend.
template <class C>
std::vector<value_of<const C>> to_host(const C& tensor) {
  using backend = backend_of<const C>;
  std::vector<value_of<const C>> values;
  if constexpr (VectorLike<const C>) {
    const auto view = as_vector(tensor);
    values.resize(static_cast<std::size_t>(view.size));
    backend::download(view.data, view.size, values.data());
  } else {
    const auto view = as_matrix(tensor);
    values.resize(static_cast<std::size_t>(view.rows * view.cols));
    const index_t pieces = view.stride == view.cols ? 1 : view.rows;
    const index_t length = view.stride == view.cols ? view.rows * view.cols : view.cols;
    for (index_t i = 0; i < pieces; ++i) backend::download(view[i], length, values.data() + i * length);
  }
  return values;
}

}  // namespace lt
