#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "lt/core/error.hpp"
#include "lt/nn/state_dict.hpp"

namespace lt::scene {

/// Stage 2's classifiers are stored beside stage 1's, under the same names after this prefix.
inline constexpr std::string_view balanced_prefix = "balanced.";

/// The classifiers to predict with: stage 1's at a `balance` of 0, stage 2's at 1, and between those the weighted mean
/// of the two, and so of their logits. Empty if there was no stage 2.
/// @throws lt::value_error if it is outside [0, 1], and lt::shape_error if the two stages' classifiers differ in shape.
inline nn::state_dict classifiers_at(const nn::state_dict& weights, double balance) {
  require(balance >= 0 && balance <= 1, "the balance is ", balance, ", outside 0 to 1");
  nn::state_dict result;
  for (const auto& [name, balanced] : weights) {
    if (!name.starts_with(balanced_prefix)) continue;
    const auto plain = weights.find(name.substr(balanced_prefix.size()));
    require<shape_error>(plain != weights.end() && plain->second.shape == balanced.shape, "weights: ", name,
                         " has no counterpart of its shape");
    std::vector<float>& values = (result[plain->first] = plain->second).values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = std::lerp(values[i], balanced.values[i], static_cast<float>(balance));
    }
  }
  return result;
}

}  // namespace lt::scene
