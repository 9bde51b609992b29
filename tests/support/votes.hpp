#pragma once

// Synthetic votes with a known truth.

#include <cmath>
#include <numeric>
#include <vector>

#include "lt/core/random.hpp"
#include "lt/weak/soft_labels.hpp"

namespace lt::test {

/// The mean over the classes of the accuracy on their rows that have a vote.
inline double mean_per_class(const weak::soft_labels& said, const std::vector<label_t>& truth) {
  double sum = 0;
  double classes = 0;
  for (label_t c = 0; c < said.classes(); ++c) {
    std::vector<label_t> only = truth;
    std::ranges::replace_if(only, [&](label_t label) { return label != c; }, weak::abstain);
    if (const double accuracy = said.accuracy(only); !std::isnan(accuracy)) {
      sum += accuracy;
      ++classes;
    }
  }
  return sum / classes;
}

/// Rows with a true class, to which functions of several kinds are added.
struct election {
  std::vector<double> prior;
  std::vector<label_t> truth;
  weak::vote_matrix votes;
  std::vector<double> ease;    ///< What each row multiplies a voter's skill by.
  std::vector<index_t> topic;  ///< One of four kinds within each class.
  random_key key;
  std::uint64_t position = 0;

  /// `hardness` is the deviation of the logarithm of the rows' ease.
  election(index_t rows, std::vector<double> shares, std::uint64_t seed, double hardness = 0)
      : prior(std::move(shares)), votes(rows, std::ssize(prior)), key{seed} {
    for (index_t row = 0; row < rows; ++row) {
      truth.push_back(draw(prior));
      ease.push_back(std::exp(hardness * normal()));
      topic.push_back(4 * truth.back() + below(4));
    }
  }

  /// Class shares in which the first class has `first`, and the others are equal.
  static std::vector<double> shares(index_t classes, double first = 0) {
    std::vector<double> all(classes, (1 - first) / static_cast<double>(classes - (first > 0)));
    if (first > 0) all[0] = first;
    return all;
  }

  index_t classes() const { return votes.classes(); }
  double unit() { return random_unit(key, position++); }
  double between(double low, double high) { return low + (high - low) * unit(); }
  label_t below(index_t n) { return static_cast<label_t>(unit() * static_cast<double>(n)); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - unit()));
    return radius * std::cos(6.283185307179586 * unit());
  }

  label_t draw(const std::vector<double>& weights) {
    double left = unit() * std::accumulate(weights.begin(), weights.end(), 0.0);
    label_t c = 0;
    while (c + 1 < std::ssize(weights) && (left -= weights[c]) >= 0) ++c;
    return c;
  }

  template <class Vote>
  void add(Vote vote) {
    std::vector<label_t> column(truth.size());
    for (index_t row = 0; row < votes.rows(); ++row) column[row] = vote(row);
    votes.add_votes(column);
  }

  /// The truth, or else any other class.
  label_t guess(index_t row, double accuracy) {
    return unit() < accuracy ? truth[row] : static_cast<label_t>((truth[row] + 1 + below(classes() - 1)) % classes());
  }

  /// A voter whose errors are spread evenly.
  void add_voter(double accuracy, double coverage = 1) {
    add([&](index_t row) { return unit() < coverage ? guess(row, accuracy) : weak::abstain; });
  }

  /// A voter with a confusion matrix: `logits(y, v)` is fixed for each pair, and the row's ease scales `skill`.
  template <class Logits>
  void add_confused(double skill, double coverage, Logits logits) {
    std::vector<std::vector<double>> odds(classes());
    for (label_t y = 0; y < classes(); ++y) {
      for (label_t v = 0; v < classes(); ++v) odds[y].push_back(std::exp(logits(y, v)));
    }
    add([&](index_t row) {
      if (unit() >= coverage) return weak::abstain;
      std::vector<double> weights = odds[truth[row]];
      weights[truth[row]] *= std::exp(skill * ease[row]);
      return draw(weights);
    });
  }

  /// `workers` voters of accuracy from `worst` to `best`. Each run of `batch` rows goes to `per_row` of them.
  void add_crowd(index_t workers, index_t per_row, double worst, double best, index_t batch = 1) {
    std::vector<double> accuracies(workers);
    std::ranges::generate(accuracies, [&] { return between(worst, best); });
    std::vector<weak::listed_vote> listed;
    std::vector<std::int32_t> team;
    for (std::int32_t row = 0; row < votes.rows(); ++row) {
      if (row % batch == 0) team.clear();
      while (std::ssize(team) < per_row) {
        if (const label_t j = below(workers); std::ranges::count(team, j) == 0) team.push_back(j);
      }
      for (const std::int32_t j : team) listed.push_back({row, j, guess(row, accuracies[j])});
    }
    votes.add(weak::vote_matrix::from_list(listed, votes.rows(), workers, classes()));
  }

  /// A rule for one class, which fires on `recall` of its rows and independently of other rules.
  void add_rule(label_t label, double recall, double false_rate) {
    add([&](index_t row) { return unit() < (truth[row] == label ? recall : false_rate) ? label : weak::abstain; });
  }

  /// A rule like a keyword: it favours one topic of its class, and most of its errors lie in one other topic.
  void add_keyword(label_t label, double recall, double false_rate) {
    const index_t home = 4 * label + below(4);
    const index_t stray = (4 * (label + 1) + below(4 * (classes() - 1))) % (4 * classes());
    add([&](index_t row) {
      const double right = recall * (topic[row] == home ? 3.1 : 0.3);
      const double wrong = false_rate * (topic[row] == stray ? 2 * static_cast<double>(classes() - 1) + 0.5 : 0.5);
      return unit() < (truth[row] == label ? right : wrong) ? label : weak::abstain;
    });
  }

  /// A copy of a function, with a random class in place of a share `noise` of its votes.
  void add_copy(index_t function, double noise) {
    add([&](index_t row) {
      const label_t vote = votes(row, function);
      return vote != weak::abstain && unit() < noise ? below(classes()) : vote;
    });
  }

  /// A classifier that sees the true class raised by `signal` among unit noise, and multiplies its logits by
  /// `boldness`.
  void add_classifier(double signal, double boldness = 1) {
    std::vector<float> probabilities;
    for (const label_t label : truth) {
      for (label_t c = 0; c < classes(); ++c) {
        probabilities.push_back(static_cast<float>(std::exp(boldness * signal * (normal() + signal * (c == label)))));
      }
    }
    votes.add_probabilities(std::move(probabilities));
  }
};

}  // namespace lt::test
