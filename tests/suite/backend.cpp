#include "support/backend.hpp"

#include <tuple>

#include "lt/core/gather.hpp"
#include "support/values.hpp"

namespace lt::test::backend_suite {

using reals = std::tuple<float, double>;
using stored = std::tuple<float, double, bf16>;

template <class T, class B>
struct mixed_formula {
  matrix_view<const T, B> x;
  matrix_view<T, B> y;
  const std::uint32_t* bits;
  LT_HD void operator()(index_t row, auto lane) const {
    const auto v = lane.load(x[row]);
    const auto smooth = math::tanh(v) + math::log(math::exp(v) + 1) * math::sqrt(math::abs(v));
    lane.store(y[row], math::select(lane.is(row), math::relu(v), math::select(lane.bit(bits), smooth, 0)));
  }
};

template <class R, class B>
struct log_softmax {
  matrix_view<const R, B> x;
  matrix_view<R, B> y;
  R* peaks;
  LT_HD void operator()(index_t row, auto team) const {
    const R peak = row_max(team, [&](auto lane) { return lane.load(x[row]); });
    const R total = row_sum(team, [&](auto lane) { return math::exp(lane.load(x[row]) - peak); });
    team.each([&](auto lane) { lane.store(y[row], lane.load(x[row]) - peak - math::log(total)); });
    if (team.leader()) peaks[row] = peak;
  }
};

template <class R, class B>
struct moments {
  matrix_view<const R, B> x;
  LT_HD auto operator()(index_t row, auto lane) const {
    const auto v = lane.load(x[row]);
    return array{v, v * v};
  }
};

template <class R>
struct keep_moments {
  R* out;
  LT_HD void operator()(index_t col, array<R, 2> sums) const {
    out[2 * col] = sums[0];
    out[2 * col + 1] = sums[1];
  }
};

/// Runs `compute.operator()<B>()` on the backend under test and on plain loops.
template <class Compute>
auto agrees_with_serial(Compute compute, double tolerance) {
  return all_close(compute.template operator()<backend>(), compute.template operator()<serial>(), tolerance);
}

template <class T>
constexpr double tolerance = sizeof(T) == 8 ? 1e-12 : (sizeof(T) == 4 ? 2e-5 : 1e-2);

const std::vector<std::pair<index_t, index_t>> shapes{{1, 1}, {3, 7}, {5, 16}, {300, 33}, {2, 4500}};

BOOST_AUTO_TEST_SUITE(backends)

BOOST_AUTO_TEST_CASE(philox_gives_the_published_vectors) {
  const auto zeros = philox({0, 0}, 0);
  const auto pi = philox({0x299f31d0a4093822, 0x0370734413198a2e}, 0x85a308d3243f6a88);
  BOOST_TEST((zeros[0] == 0x6627e8d5 && zeros[1] == 0xe169c58d && zeros[2] == 0xbc57ac4c && zeros[3] == 0x9b00dbd8));
  BOOST_TEST((pi[0] == 0xd16cfe09 && pi[1] == 0x94fdcceb && pi[2] == 0x5001e420 && pi[3] == 0x24126ea1));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(map_matches_plain_loops, T, stored) {
  for (const auto& shape : shapes) {
    const auto compute = [&]<class B>() {
      const auto [rows, cols] = shape;
      const matrix<T, B> x(rows, cols, random_values<T>(rows * cols, 1, -4, 4));
      const buffer<std::uint32_t, B> bits(std::vector<std::uint32_t>(divide_up(cols, 32), 0xb7e15163));
      matrix<T, B> y(rows, cols + 3);  // The margin shows a store past the end of a row.
      B::template map<real_t<T>>(rows, cols, mixed_formula<T, B>{x.view(), y.view(), bits.data()});
      return to_host(y);
    };
    BOOST_TEST(agrees_with_serial(compute, tolerance<T>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(row_and_column_reductions_match_plain_loops, R, reals) {
  for (const auto& shape : shapes) {
    const auto compute = [&]<class B>() {
      const auto [rows, cols] = shape;
      const matrix<R, B> x(rows, cols, random_values<R>(rows * cols, 2, -3, -1));
      buffer<R, B> out(rows * cols + rows + 2 * cols);
      R* const peaks = out.data() + rows * cols;
      B::template for_rows<R>(rows, cols, log_softmax<R, B>{x.view(), {out.data(), rows, cols}, peaks});
      B::template column_sums<R>(rows, cols, moments<R, B>{x.view()}, keep_moments<R>{peaks + rows});
      return to_host(out);
    };
    BOOST_TEST(agrees_with_serial(compute, tolerance<R>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gemm_matches_plain_loops, R, reals) {
  for (const auto& size : std::vector<array<index_t, 3>>{{{1, 1, 1}}, {{7, 5, 3}}, {{37, 70, 130}}, {{13, 150, 600}}}) {
    for (unsigned flags = 0; flags < 16; ++flags) {
      const auto compute = [&]<class B>() {
        const auto padded = [](index_t rows, index_t cols, bool transposed, std::uint64_t seed) {
          if (transposed) std::swap(rows, cols);
          return matrix<R, B>(rows, cols + 2, random_values<R>(rows * (cols + 2), seed));
        };
        const auto inner = [](auto view) { return view.slice_cols(1, view.cols - 2); };
        const buffer<R, B> bias(random_values<R>(size[1], 4));
        const gemm_options<R> how{(flags & 1U) != 0, (flags & 2U) != 0, (flags & 4U) != 0,
                                  (flags & 8U) != 0 ? bias.data() : nullptr};
        const auto a = padded(size[0], size[2], how.transpose_a, 1);
        const auto b = padded(size[2], size[1], how.transpose_b, 2);
        auto c = padded(size[0], size[1], false, 3);
        gemm(inner(a.view()), inner(b.view()), inner(c.view()), how);
        return to_host(c);
      };
      BOOST_TEST(agrees_with_serial(compute, tolerance<R>), "flags " << flags << ", " << size[0] << " rows");
    }
  }
}

BOOST_AUTO_TEST_CASE(gemm_names_shapes_that_do_not_fit) {
  test_matrix<float> a(2, 3);
  BOOST_CHECK_THROW(gemm(a.view(), a.view(), a.view()), shape_error);
}

BOOST_AUTO_TEST_CASE(gather_and_scatter_move_the_named_rows) {
  const test_matrix<float> table(3, 2, {1, 2, 3, 4, 5, 6});
  const test_buffer<index_t> rows(std::vector<index_t>{2, 0, 2});
  test_matrix<float> picked(3, 2);
  test_matrix<float> sums(3, 2);
  gather(table.view(), rows.view(), picked.view());
  scatter_add(picked.view(), rows.view(), sums.view());
  BOOST_TEST(to_host(picked) == (std::vector<float>{5, 6, 1, 2, 5, 6}));
  BOOST_TEST(to_host(sums) == (std::vector<float>{1, 2, 0, 0, 10, 12}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::backend_suite
