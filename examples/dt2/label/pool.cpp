#include "dt2/label/pool.hpp"

#include "lt/learners.hpp"

namespace dt2::labelling {
namespace {

using lt::index_t;

/// Zero where the function abstains. Otherwise the logarithm of its probabilities, with a floor under them so that no
/// one function can rule a class out.
void write_evidence(const lt::weak::vote_matrix& votes, index_t function, float* evidence) {
  const index_t classes = votes.classes();
  const float sharpness = 100 * static_cast<float>(classes);
  for (index_t row = 0; row < votes.rows(); ++row) {
    const auto said = votes.probabilities(row, function);
    std::fill_n(evidence + row * classes, classes, 0);
    std::ranges::copy(said, evidence + row * classes);
  }
  lt::host::map<float>(1, votes.rows() * classes, [=](index_t, auto lane) {
    lane.store(evidence, lt::math::log(lane.load(evidence) * sharpness + 1));
  });
}

void add_evidence(const float* evidence, double weight, std::span<float> scores) {
  const auto factor = static_cast<float>(weight);
  lt::host::map<float>(1, std::ssize(scores), [=](index_t, auto lane) {
    lane.store(scores.data(), lane.load(scores.data()) + lane.load(evidence) * factor);
  });
}

}  // namespace

pool::pool(const lt::weak::vote_matrix& held_out, std::span<const lt::label_t> labels, std::span<const double> trust,
           const std::vector<double>& counts) {
  constexpr double precision = 10;   // Of each weight's prior.
  constexpr double entry_cost = 50;  // Of each unit of weight without trust, so that luck does not earn any.
  const index_t functions = held_out.functions();
  const index_t classes = held_out.classes();
  const index_t cells = held_out.rows() * classes;

  // Every learner brings the training rows' prior with it. One more weight, of either sign, sets how often it counts.
  std::vector<float> log_counts(classes);
  for (index_t c = 0; c < classes; ++c) log_counts[c] = static_cast<float>(std::log(std::max(counts[c], 1.0)));
  lt::matrix<float> evidence(functions + 1, cells);
  for (index_t j = 0; j < functions; ++j) write_evidence(held_out, j, evidence.view()[j]);
  for (index_t i = 0; i < cells; ++i) evidence.view()[functions][i] = log_counts[i % classes];

  std::vector<double> start(trust.begin(), trust.end());
  start.push_back(0);
  std::vector<float> scores(cells);
  const auto cost = [&](std::span<const double> weights, std::span<double> gradient) {
    std::ranges::fill(scores, 0);
    for (index_t j = 0; j <= functions; ++j) {
      if (weights[j] != 0) add_evidence(evidence.view()[j], weights[j], scores);
    }
    double value = lt::weak::to_gradient(lt::as_matrix(scores, held_out.rows(), classes), labels);
    for (index_t j = 0; j <= functions; ++j) {
      const double toll = j < functions && trust[j] == 0 ? entry_cost : 0;
      const double away = weights[j] - start[j];
      gradient[j] =
          std::transform_reduce(scores.begin(), scores.end(), evidence.view()[j], 0.F) + precision * away + toll;
      value += precision / 2 * away * away + toll * weights[j];
    }
    return value;
  };
  const std::vector<double> best = lt::weak::minimise(cost, start, {.tolerance = 0.05, .non_negative = functions});

  for (index_t j = 0; j < functions; ++j) {
    if (best[j] < 0.005) continue;
    kept_.push_back(j);
    weights_.push_back(best[j]);
  }
  for (index_t c = 0; c < classes; ++c) {
    bias_.push_back(counts[c] > 0 ? static_cast<float>(best.back()) * log_counts[c] : -lt::math::infinity<float>);
  }
}

lt::weak::soft_labels pool::predict(const lt::weak::vote_matrix& votes) const {
  lt::weak::soft_labels result(votes.rows(), votes.classes());
  if (votes.rows() == 0) return result;
  for (index_t row = 0; row < votes.rows(); ++row) std::ranges::copy(bias_, result[row].begin());
  const std::span scores(result[0].data(), votes.rows() * votes.classes());
  std::vector<float> evidence(scores.size());
  for (index_t j = 0; j < votes.functions(); ++j) {
    write_evidence(votes, j, evidence.data());
    add_evidence(evidence.data(), weights_[j], scores);
  }
  lt::weak::to_probabilities(lt::as_matrix(scores, votes.rows(), votes.classes()));
  return result;
}

void reweigh(lt::weak::soft_labels& probabilities, std::span<const double> factors, std::span<const double> fallback) {
  for (index_t row = 0; row < probabilities.rows(); ++row) {
    const auto p = probabilities[row];
    const double total = std::transform_reduce(factors.begin(), factors.end(), p.begin(), 0.0);
    for (std::size_t c = 0; c < p.size(); ++c) {
      p[c] = static_cast<float>(total > 0 ? p[c] * factors[c] / total : fallback[c]);
    }
  }
}

std::vector<double> estimate_shares(const lt::weak::soft_labels& probabilities, std::span<const double> assumed,
                                    std::span<const double> expected) {
  constexpr double pull = 0.25;
  std::vector<double> shares(expected.begin(), expected.end());
  std::vector<double> factors(shares.size());
  for (int round = 0; round < 20 && probabilities.rows() > 0; ++round) {
    for (std::size_t c = 0; c < shares.size(); ++c) factors[c] = assumed[c] > 0 ? shares[c] / assumed[c] : 0;
    lt::weak::soft_labels shifted = probabilities;
    reweigh(shifted, factors, shares);
    // A handful of rows says little about the shares, so the pull is that of some rows more.
    const auto rows = static_cast<double>(shifted.rows());
    const double imagined = rows * pull + static_cast<double>(shares.size());
    for (std::size_t c = 0; c < shares.size(); ++c) shares[c] = imagined * expected[c];
    for (index_t row = 0; row < shifted.rows(); ++row) {
      std::ranges::transform(shares, shifted[row], shares.begin(), std::plus());
    }
    for (double& share : shares) share /= rows + imagined;
  }
  return shares;
}

}  // namespace dt2::labelling
