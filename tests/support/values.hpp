#pragma once

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "lt/core/bf16.hpp"
#include "lt/core/error.hpp"
#include "lt/core/random.hpp"

namespace lt::test {

/// `n` seeded values, uniform between `low` and `high`.
template <class T>
std::vector<T> random_values(index_t n, std::uint64_t seed, double low = -1, double high = 1) {
  std::vector<T> values;
  values.reserve(n);
  for (index_t i = 0; i < n; ++i) {
    values.push_back(static_cast<T>(static_cast<real_t<T>>(low + (high - low) * random_unit({seed}, i))));
  }
  return values;
}

/// `values` as another floating-point type, bf16 included.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result;
  result.reserve(values.size());
  for (const From value : values) {
    result.push_back(static_cast<To>(static_cast<real_t<To>>(static_cast<real_t<From>>(value))));
  }
  return result;
}

/// Values from -2 to 2, whose products add up exactly in any order.
template <class T>
std::vector<T> small_integers(index_t n, std::uint64_t seed) {
  auto values = random_values<float>(n, seed, -2.5, 2.5);
  for (float& value : values) value = std::round(value);
  return converted<T>(values);
}

/// Whether all values are finite and differ by at most `tolerance` times the largest expected magnitude.
template <class A, class E>
boost::test_tools::predicate_result all_close(const std::vector<A>& actual, const std::vector<E>& expected,
                                              double tolerance) {
  boost::test_tools::predicate_result failure(false);
  if (actual.size() != expected.size()) {
    failure.message() << actual.size() << " values, expected " << expected.size();
    return failure;
  }
  const auto a = converted<double>(actual);
  const auto e = converted<double>(expected);
  double scale = 0;
  for (const double value : e) scale = std::max(scale, std::abs(value));
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(e[i]) || std::abs(a[i] - e[i]) > tolerance * scale) {
      failure.message() << "value " << i << " is " << a[i] << ", expected " << e[i] << " (largest " << scale << ")";
      return failure;
    }
  }
  return true;
}

/// For BOOST_CHECK_EXCEPTION.
inline auto mentions(const std::string& words) {
  return [words](const error& problem) { return std::string(problem.what()).find(words) != std::string::npos; };
}

}  // namespace lt::test
