#pragma once

#include <cstdint>
#include <span>

#include "dt2/engine/engine.hpp"
#include "dt2/io/dataset.hpp"
#include "dt2/model/prediction.hpp"
#include "lt/scene/recall_report.hpp"

namespace dt2 {

/// The balance where there is too little validation data to choose one.
inline constexpr double usual_balance = 0.7;

/// Whether PredCls can score it.
bool is_scorable(const scene& image);

/// Drops the scenes that it cannot, and any past the 2,000th.
void keep_scorable(std::vector<scene>& scenes);

/// Whether these scenes have enough relations to choose a balance from.
bool can_choose_balance(std::span<const scene> scenes);

/// Moves a seeded fifth of the scenes, and at most 2,000, to the result.
std::vector<scene> hold_out(std::vector<scene>& scenes, std::uint64_t seed);

/// PredCls at K = 50, at `steps` + 1 even balances from 0 to 1. The scenes' vocabulary has `predicates` predicates.
std::vector<lt::scene::recall_report> balance_curve(encoded_scenes& scenes, const lt::nn::state_dict& weights,
                                                    lt::label_t predicates, int steps);

/// The balance, in steps of 0.05, around which PredCls has the best F@50 on a split. Its labels are positions in a
/// vocabulary that starts with the model's.
double best_balance(const engine& device, const lt::scene::network_config& config, const lt::nn::state_dict& weights,
                    const data_split& split, lt::label_t predicates);

}  // namespace dt2
