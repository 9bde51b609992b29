#pragma once

#include "lt/core/gather.hpp"
#include "lt/nn/reducer.hpp"

namespace lt::nn::inline LT_TARGET {

/// Each rank has filled its shard of the rows, and gets the rest. They are summed with zeros, which is exact.
/// @throws lt::shape_error if there are several ranks and the rows do not lie side by side.
template <class R, Backend B>
void gather_rows(reducer& ranks, matrix_view<R, B> rows) {
  if (ranks.ranks() == 1) return;
  require<shape_error>(rows.stride == rows.cols, "gather_rows: the matrix is not dense");
  const auto [first, size] = ranks.shard_of(rows.rows);
  clear(rows.slice_rows(0, first));
  clear(rows.slice_rows(first + size, rows.rows - first - size));
  ranks.sum(real_span(rows.data, rows.rows * rows.cols));
}

}  // namespace lt::nn::inline LT_TARGET
