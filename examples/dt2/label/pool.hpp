#pragma once

#include <span>
#include <vector>

#include "lt/weak/pool.hpp"

namespace dt2::labelling {

using lt::weak::pool;

/// Multiplies each row of probabilities by `factors`, and scales it to sum to 1. A row of zeros becomes `fallback`.
void reweigh(lt::weak::soft_labels& probabilities, std::span<const double> factors, std::span<const double> fallback);

/// The classes' shares among some rows, by the EM of Saerens, Latinne and Decaestecker (2002), from `probabilities`
/// that were made for the shares `assumed`. Those probabilities are rough, so the result is drawn towards `expected`.
std::vector<double> estimate_shares(const lt::weak::soft_labels& probabilities, std::span<const double> assumed,
                                    std::span<const double> expected);

}  // namespace dt2::labelling
