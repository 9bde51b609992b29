#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "lt/core/buffer.hpp"

namespace lt {

/// Any contiguous range of integers, on any backend.
template <class C>
concept IntegerRange = VectorLike<const C> && std::integral<value_of<const C>>;

inline namespace LT_TARGET {
namespace kernel {

/// Where a class's rows are in the list of rows by class.
struct class_span {
  std::uint32_t first;
  std::uint32_t count;
};

struct class_table {
  const std::uint32_t* rows;
  const class_span* spans;
  std::uint64_t classes;
};

}  // namespace kernel

/// Row numbers grouped by class, in rising order of label. Empty classes, those under `min_count` rows and rows
/// labelled lt::ignored are left out.
template <Backend B>
class class_index {
 public:
  template <IntegerRange Labels>
  class_index(std::string_view who, const Labels& labels, index_t min_count = 1) {
    const auto values = to_host(labels);
    std::vector<std::pair<std::uint64_t, std::uint32_t>> order;
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (std::cmp_equal(+values[row], ignored)) continue;
      require(std::cmp_greater_equal(+values[row], 0), who, ": row ", row, " has label ", +values[row]);
      order.emplace_back(values[row], row);
    }
    std::ranges::sort(order);
    std::vector<std::uint32_t> rows;
    for (std::size_t first = 0, last = 0; first < order.size(); first = last) {
      while (last < order.size() && order[last].first == order[first].first) ++last;
      if (std::cmp_less(last - first, min_count)) continue;
      host_spans_.push_back({static_cast<std::uint32_t>(rows.size()), static_cast<std::uint32_t>(last - first)});
      for (std::size_t i = first; i < last; ++i) rows.push_back(order[i].second);
    }
    require(!rows.empty(), who, ": no class has ", min_count, " or more rows");
    rows_ = buffer<std::uint32_t, B>(rows);
    spans_ = buffer<kernel::class_span, B>(host_spans_);
  }

  index_t classes() const { return spans_.size(); }
  const std::vector<kernel::class_span>& spans() const { return host_spans_; }
  kernel::class_table table() const { return {rows_.data(), spans_.data(), host_spans_.size()}; }

 private:
  std::vector<kernel::class_span> host_spans_;
  buffer<std::uint32_t, B> rows_;
  buffer<kernel::class_span, B> spans_;
};

}  // namespace LT_TARGET
}  // namespace lt
