#pragma once

// The inputs that reference/record.py gave PyTorch.

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "lt/nn/state_dict.hpp"

namespace lt::test {

struct training_record {
  std::vector<double> logits;          ///< Of the first batch: predicates, then entities.
  std::vector<double> gradients;       ///< Likewise, as `projections`.
  std::vector<double> losses;          ///< Of ten Adam steps.
  std::vector<double> trained_logits;  ///< Of predicates, on an eleventh batch, with the running statistics.
};

inline std::vector<double> noise(const std::string& name, index_t count) {
  std::uint32_t start = 0;
  for (const char letter : name) start = start * 131 + static_cast<unsigned char>(letter);
  std::vector<double> values(count);
  for (index_t i = 0; i < count; ++i) {
    std::uint64_t x = (i + (std::uint64_t{start} << 32)) * 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9;
    values[i] = static_cast<double>(x >> 48) / 32768 - 1;
  }
  return values;
}

/// Weights of the same names and shapes, with norms that are not the identity.
inline nn::state_dict noise_weights(nn::state_dict weights) {
  for (auto& [name, tensor] : weights) {
    const auto count = std::ssize(tensor.values);
    const auto values = noise(name, count);
    const index_t fan_in = count / tensor.shape[0];
    const double centre = name.ends_with("weight") || name.ends_with("running_var") ? 1 : 0;
    for (index_t i = 0; i < count; ++i) {
      tensor.values[i] = static_cast<float>(tensor.shape.size() > 1 ? values[i] / std::sqrt(static_cast<double>(fan_in))
                                                                    : values[i] / 4 + centre);
    }
  }
  return weights;
}

inline std::vector<double> projections(const nn::state_dict& tensors) {
  std::vector<double> result;
  for (const auto& [name, tensor] : tensors) {
    const auto probe = noise("probe", std::ssize(tensor.values));
    double& sum = result.emplace_back();
    for (std::size_t i = 0; i < probe.size(); ++i) sum += probe[i] * tensor.values[i];
  }
  return result;
}

}  // namespace lt::test
