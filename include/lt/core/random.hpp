#pragma once

#include <cstdint>

#include "lt/core/config.hpp"

namespace lt {

/// Names one sequence of random numbers. Keys that differ in seed or in stream give independent sequences.
struct random_key {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
};

inline namespace LT_TARGET {

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits that depend only on the key and the position.
LT_HD constexpr array<std::uint32_t, 4> philox(random_key key, std::uint64_t position) {
  using word = std::uint32_t;
  array<word, 4> x{{static_cast<word>(position), static_cast<word>(position >> 32), static_cast<word>(key.stream),
                    static_cast<word>(key.stream >> 32)}};
  auto k0 = static_cast<word>(key.seed);
  auto k1 = static_cast<word>(key.seed >> 32);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t p0 = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t p1 = std::uint64_t{0xCD9E8D57} * x[2];
    x = {{static_cast<word>(p1 >> 32) ^ x[1] ^ k0, static_cast<word>(p1), static_cast<word>(p0 >> 32) ^ x[3] ^ k1,
          static_cast<word>(p0)}};
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return x;
}

/// The `child`th of the independent keys that derive from `key`.
LT_HD constexpr random_key split(random_key key, std::uint64_t child) {
  // Counting down from the top keeps children apart from the positions that the parent draws.
  const auto x = philox(key, ~child);
  return {x[0] | std::uint64_t{x[1]} << 32, x[2] | std::uint64_t{x[3]} << 32};
}

/// A multiple of 2^-53 in [0, 1).
LT_HD constexpr double random_unit(random_key key, std::uint64_t position) {
  const auto x = philox(key, position);
  return static_cast<double>((x[0] | std::uint64_t{x[1]} << 32) >> 11) * 0x1p-53;
}

}  // namespace LT_TARGET
}  // namespace lt
