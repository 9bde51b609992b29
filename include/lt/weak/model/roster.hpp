#pragma once

// Who votes, as the default label model sees it.

#include <cmath>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <vector>

#include "lt/weak/votes.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// The most numbers in one table of a model: 1 GiB of floats.
inline constexpr index_t table_limit = index_t{1} << 28;

inline void require_table(index_t rows, index_t classes) {
  require(rows * classes <= table_limit, "label_model: ", classes, " classes with these functions need ",
          rows * classes, " weights, over the limit of ", table_limit, "; majority vote needs none");
}

/// SplitMix64's output function, where Philox would cost more than the rest of a row.
inline std::uint64_t scramble(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

/// How often each function casts each vote, and a fingerprint that only functions with the same votes share.
struct census {
  std::vector<std::uint64_t> fingerprints;
  std::vector<index_t> counts;  ///< Functions x (1 + classes), abstentions first.

  explicit census(const vote_matrix& votes) : fingerprints(votes.functions()) {
    const index_t width = votes.classes() + 1;
    const index_t functions = votes.functions();
    require_table(functions, votes.classes());
    counts.resize(functions * width);
    std::mutex adding;
    threads::for_ranges(votes.rows(), votes.rows() * functions / width, [&](index_t first, index_t last) {
      std::vector<std::uint64_t> sums(functions);
      std::vector<index_t> seen(counts.size());
      votes.for_rows(first, last, [&](index_t row, std::span<const label_t> cast) {
        const std::uint64_t mark = scramble(row);
        for (index_t j = 0; j < functions; ++j) {
          sums[j] += mark * static_cast<std::uint64_t>(cast[j] + 1);
          ++seen[j * width + cast[j] + 1];
        }
      });
      const std::scoped_lock lock(adding);
      std::ranges::transform(fingerprints, sums, fingerprints.begin(), std::plus{});
      std::ranges::transform(counts, seen, counts.begin(), std::plus{});
    });
  }
};

/// Functions that always vote alike, counted as one.
struct source {
  std::vector<index_t> functions;
  index_t first = 0;  ///< Its tokens, one for each class that it votes for, run from here to before `last`.
  index_t last = 0;
  double votes = 0;
  /// A rule votes for one or a few of the classes, so its evidence lies in *whether* it votes. Any other source is a
  /// voter, whose evidence lies in *what* it votes.
  bool rule = false;
};

/// A source's vote for one class.
struct token {
  index_t source;
  label_t label;
  double votes;
};

using token_id = std::int32_t;

/// The sources of a vote matrix, in an order that does not depend on the order of its functions.
struct roster {
  index_t classes;
  std::vector<source> sources;
  std::vector<token> tokens;
  std::vector<token_id> ids;  ///< Sources x classes; -1 for a vote that was never cast.

  explicit roster(const vote_matrix& matrix) : classes(matrix.classes()) {
    const census found(matrix);
    std::vector<index_t> order(matrix.functions());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](index_t j) { return found.fingerprints[j]; });
    for (const index_t j : order) {
      if (sources.empty() || found.fingerprints[j] != found.fingerprints[sources.back().functions[0]]) {
        add_source(&found.counts[j * (classes + 1) + 1]);
      }
      sources.back().functions.push_back(j);
    }
    require_table(std::ssize(tokens) + classes, classes);
    find_rules(static_cast<double>(matrix.rows()));
  }

  /// Forgets some sources, whose votes then have no tokens.
  void drop(const std::vector<index_t>& unwanted) {
    const std::vector<source> before = std::exchange(sources, {});
    const std::vector<token> tokens_before = std::exchange(tokens, {});
    ids.clear();
    std::vector<index_t> counts;
    for (index_t j = 0; j < std::ssize(before); ++j) {
      if (std::ranges::count(unwanted, j) > 0) continue;
      counts.assign(classes, 0);
      for (index_t t = before[j].first; t < before[j].last; ++t) {
        counts[tokens_before[t].label] = static_cast<index_t>(tokens_before[t].votes);
      }
      add_source(counts.data());
      sources.back().functions = before[j].functions;
      sources.back().rule = before[j].rule;
    }
  }

  double votes() const {
    return std::accumulate(tokens.begin(), tokens.end(), 0.0, [](double sum, const token& t) { return sum + t.votes; });
  }

  /// Each class's share of all votes.
  std::vector<double> shares() const {
    std::vector<double> result(classes);
    const double all = votes();
    for (const token& t : tokens) result[t.label] += t.votes / all;
    return result;
  }

  bool is_rule(index_t t) const { return sources[tokens[t].source].rule; }

  /// Writes the tokens of a row to `found`, which has room for one a source, and returns them.
  std::span<const token_id> tokens_of(std::span<const label_t> cast, token_id* found) const {
    token_id* next = found;
    const token_id* of_source = ids.data();
    for (const source& one : sources) {
      label_t vote = cast[one.functions[0]];
      for (std::size_t copy = 1; copy < one.functions.size(); ++copy) vote = std::max(vote, cast[one.functions[copy]]);
      // Abstentions come at random, so a branch on them would often be mispredicted.
      const token_id id = of_source[std::max(vote, 0)];
      *next = id;
      next += (vote | id) >= 0;
      of_source += classes;
    }
    return {found, next};
  }

 private:
  void add_source(const index_t* counts) {
    source one{.first = std::ssize(tokens)};
    for (label_t c = 0; c < classes; ++c) {
      const auto count = static_cast<double>(counts[c]);
      ids.push_back(count > 0 ? static_cast<token_id>(tokens.size()) : -1);
      if (count > 0) tokens.push_back({std::ssize(sources), c, count});
      one.votes += count;
    }
    one.last = std::ssize(tokens);
    sources.push_back(one);
  }

  /// A voter with few votes may miss classes by chance. So the share of rules among the sources is estimated, and each
  /// is judged by that and by how unlikely it is that a voter would keep to its classes.
  void find_rules(double rows) {
    std::vector<double> chance(sources.size(), HUGE_VAL);  // Its likelihood as a voter, over that as a rule.
    const std::vector<double> of_class = shares();
    double active = 0;
    for (std::size_t j = 0; j < sources.size(); ++j) {
      const source& one = sources[j];
      active += one.votes > 0;
      if (one.votes == 0 || (one.votes == rows && one.last - one.first > 1)) continue;
      double used = 0;
      for (index_t t = one.first; t < one.last; ++t) used += of_class[tokens[t].label];
      if (one.last - one.first == 1) {
        chance[j] = std::pow(std::min(used, 0.99), one.votes - 1);
      } else if (used < 0.75) {
        chance[j] = std::pow(used, one.votes) * 1e6;  // Voters are often partial, so this takes strong evidence.
      }
    }
    double rules = 0.5;
    const auto belief = [&](double ratio) { return rules / (rules + (1 - rules) * ratio); };
    for (int round = 0; round < 30; ++round) {
      rules = std::transform_reduce(chance.begin(), chance.end(), 0.5, std::plus{}, belief) / (active + 1);
    }
    for (std::size_t j = 0; j < sources.size(); ++j) sources[j].rule = belief(chance[j]) > 0.5;
  }
};

}  // namespace lt::weak::inline LT_TARGET::detail
