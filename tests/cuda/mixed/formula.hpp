#pragma once

#include <vector>

#include "lt/backend/host.hpp"

/// One formula in three files of one program, built for any x86-64, for this CPU, and by nvcc. The kernel's type is the
/// same in all three, as a user's would be, so only the library keeps their launchers apart.
namespace lt::test::mixed {

inline constexpr index_t rows = 5;
inline constexpr index_t cols = 37;

template <class B>
struct softmax {
  matrix_view<float, B> x;
  index_t* lane_bytes;

  LT_HD void operator()(index_t row, auto team) const {
    const float total = row_sum(team, [&](auto lane) { return math::exp(lane.load(x[row])); });
    team.each([&](auto lane) {
      lane.store(x[row], math::exp(lane.load(x[row])) / total);
      if (row == 0 && lane.col == 0) *lane_bytes = sizeof(lane.load(x[row]));
    });
  }
};

struct outcome {
  std::vector<float> values;
  index_t lane_bytes;  ///< The width of the lanes that ran.
};

/// Static, so that each file has its own.
template <class B>
static outcome run(const std::vector<float>& logits) {
  matrix<float, B> x(rows, cols, logits);
  buffer<index_t, B> lane_bytes(1);
  B::template for_rows<float>(rows, cols, softmax<B>{x.view(), lane_bytes.data()});
  return {to_host(x), to_host(lane_bytes)[0]};
}

index_t native_lane_bytes();
outcome run_native(const std::vector<float>& logits);
outcome run_under_nvcc(const std::vector<float>& logits);
outcome run_on_gpu(const std::vector<float>& logits);
bool has_gpu();

}  // namespace lt::test::mixed
