#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <type_traits>

#include "lt/core/config.hpp"
#include "lt/core/error.hpp"

namespace lt {

struct host;

/// `size` consecutive values in the memory of backend `B`. It owns nothing.
template <class T, class B = host>
struct vector_view {
  using backend = B;
  using value_type = std::remove_const_t<T>;

  T* data = nullptr;
  index_t size = 0;

  LT_HD T& operator[](index_t i) const { return data[i]; }
  LT_HD T* begin() const { return data; }
  LT_HD T* end() const { return data + size; }
  LT_HD vector_view slice(index_t first, index_t count) const { return {data + first, count}; }
  template <std::same_as<const T> Const>
  LT_HD operator vector_view<Const, B>() const {
    return {data, size};
  }
};

/// A row-major matrix in the memory of backend `B`, its rows `stride` values apart. It owns nothing.
template <class T, class B = host>
struct matrix_view {
  using backend = B;
  using value_type = std::remove_const_t<T>;

  T* data = nullptr;
  index_t rows = 0;
  index_t cols = 0;
  index_t stride = cols;

  /// The start of a row, so that `m[row][col]` is a value.
  LT_HD T* operator[](index_t row) const { return data + row * stride; }
  LT_HD matrix_view slice_rows(index_t first, index_t count) const { return {(*this)[first], count, cols, stride}; }
  LT_HD matrix_view slice_cols(index_t first, index_t count) const { return {data + first, rows, count, stride}; }
  template <std::same_as<const T> Const>
  LT_HD operator matrix_view<Const, B>() const {
    return {data, rows, cols, stride};
  }
};

/// Names the backend whose memory a container's `data()` points into. A backend with a pointer type of its own
/// specialises it.
template <class Pointer>
struct pointer_backend;

template <class T>
struct pointer_backend<T*> {
  using type = host;
};

namespace detail {

template <class C>
inline constexpr bool has_own_view = false;

template <class C>
concept OwnsView = has_own_view<std::remove_cvref_t<C>>;

}  // namespace detail

/// Anything with `data()` and `size()`: xtensor containers, thrust::device_vector, std::vector, std::span, C arrays.
template <class C>
concept Container = !detail::OwnsView<C> && requires(C& c) {
  typename pointer_backend<decltype(std::data(c))>::type;
  std::size(c);
};

/// The address of a container's first value, whether or not the host may read it.
template <Container C>
auto* raw_pointer(C& container) {
  if constexpr (requires { container.data().get(); }) {
    return container.data().get();
  } else if constexpr (requires { container.data_offset(); }) {
    return container.data() + container.data_offset();
  } else {
    return std::data(container);
  }
}

namespace detail {

template <class C>
using container_backend = typename pointer_backend<decltype(std::data(std::declval<C&>()))>::type;

template <class C>
using container_element = std::remove_pointer_t<decltype(raw_pointer(std::declval<C&>()))>;

template <class C>
concept Shaped = Container<C> && requires(C& c) {
  c.shape()[0];
  c.strides()[0];
};

}  // namespace detail

/// Views all values of a container, in row-major order, without copying.
/// @throws lt::shape_error if they are not consecutive in memory.
template <Container C>
auto as_vector(C&& container) {
  if constexpr (detail::Shaped<C>) {
    index_t expected = 1;
    for (std::size_t axis = container.shape().size(); axis-- > 0;) {
      const auto extent = static_cast<index_t>(container.shape()[axis]);
      require<shape_error>(extent <= 1 || expected == 0 || container.strides()[axis] == expected,
                           "as_vector: the tensor is strided or column-major; copy it to a row-major one");
      expected *= extent;
    }
  }
  return vector_view<detail::container_element<C>, detail::container_backend<C>>{
      raw_pointer(container), static_cast<index_t>(std::size(container))};
}

template <class T, class B>
vector_view<T, B> as_vector(vector_view<T, B> view) {
  return view;
}

/// Views a two-dimensional xtensor container without copying.
/// @throws lt::shape_error if it has another rank, or the values of a row are not consecutive.
template <detail::Shaped C>
auto as_matrix(C&& tensor) {
  require<shape_error>(tensor.shape().size() == 2, "as_matrix: the tensor has ", tensor.shape().size(), " axes, not 2");
  const auto rows = static_cast<index_t>(tensor.shape()[0]);
  const auto cols = static_cast<index_t>(tensor.shape()[1]);
  require<shape_error>(cols <= 1 || rows == 0 || tensor.strides()[1] == 1,
                       "as_matrix: the tensor is strided or column-major; copy it to a row-major one");
  return matrix_view<detail::container_element<C>, detail::container_backend<C>>{
      raw_pointer(tensor), rows, cols, rows > 1 ? static_cast<index_t>(tensor.strides()[0]) : cols};
}

template <class T, class B>
matrix_view<T, B> as_matrix(matrix_view<T, B> view) {
  return view;
}

template <detail::OwnsView C>
auto as_vector(C&& owner) -> decltype(as_vector(owner.view())) {
  return owner.view();
}

template <detail::OwnsView C>
auto as_matrix(C&& owner) -> decltype(as_matrix(owner.view())) {
  return owner.view();
}

/// What `as_vector` and `as_matrix` accept.
template <class C>
concept VectorLike = requires(C& c) { as_vector(c); };
template <class C>
concept MatrixLike = requires(C& c) { as_matrix(c); };

/// Views flat storage, such as a thrust::device_vector, as `rows` x `cols`.
/// @throws lt::shape_error if it holds another number of values.
template <VectorLike C>
auto as_matrix(C&& values, index_t rows, index_t cols) {
  const auto flat = as_vector(values);
  require<shape_error>(rows >= 0 && cols >= 0 && rows * cols == flat.size, "as_matrix: ", flat.size, " values are not ",
                       rows, " x ", cols);
  return matrix_view<std::remove_pointer_t<decltype(flat.data)>, typename decltype(flat)::backend>{flat.data, rows,
                                                                                                   cols};
}

namespace detail {

template <class C>
auto any_view(C& c) {
  if constexpr (MatrixLike<C>) {
    return as_matrix(c);
  } else {
    return as_vector(c);
  }
}

}  // namespace detail

/// The backend that a tensor picks, and the type of its values.
template <class C>
  requires VectorLike<C> || MatrixLike<C>
using backend_of = typename decltype(detail::any_view(std::declval<C&>()))::backend;
template <class C>
  requires VectorLike<C> || MatrixLike<C>
using value_of = typename decltype(detail::any_view(std::declval<C&>()))::value_type;

}  // namespace lt
