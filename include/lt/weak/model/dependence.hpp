#pragma once

// Finds sources that copy each other, from how often each pair agrees.

#include <bit>
#include <set>
#include <tuple>
#include <vector>

#include "lt/weak/model/ballots.hpp"

namespace lt::weak::inline LT_TARGET::detail {

/// The most sources that are compared in pairs. Those with the fewest votes are left out.
inline constexpr std::size_t most_compared = 2048;

/// Columns of votes as planes of bits, in which two are compared 64 rows at a time.
class vote_planes {
 public:
  struct overlap {
    double both = 0;   ///< Rows on which both vote.
    double alike = 0;  ///< Those on which they vote alike.
  };

  /// The columns `functions`, on so many of the rows that comparing every pair takes a fraction of a second.
  vote_planes(const vote_matrix& votes, std::span<const index_t> functions)
      : planes_(1 + static_cast<index_t>(std::bit_width(static_cast<std::uint64_t>(votes.classes() - 1)))) {
    const double most = 0x1p32 / (std::pow(static_cast<double>(functions.size()), 2) + 1);
    const vote_matrix kept = rows_of(votes.subset(functions), sample_rows(votes.rows(), {}, most));
    rows_ = kept.rows();
    length_ = divide_up(rows_, 64) * planes_;
    words_.resize(functions.size() * length_);
    kept.for_rows(0, rows_, [&](index_t row, std::span<const label_t> cast) {
      for (index_t j = 0; j < std::ssize(cast); ++j) {
        if (cast[j] == abstain) continue;
        const auto code = 2 * static_cast<std::uint64_t>(cast[j]) + 1;
        std::uint64_t* const word = &words_[j * length_ + row / 64 * planes_];
        for (index_t plane = 0; plane < planes_; ++plane) word[plane] |= ((code >> plane) & 1) << (row % 64);
      }
    });
  }

  double rows() const { return static_cast<double>(rows_); }

  overlap compare(index_t j, index_t k) const {
    const std::uint64_t* const a = words_.data() + j * length_;
    const std::uint64_t* const b = words_.data() + k * length_;
    index_t both = 0;
    index_t alike = 0;
    for (index_t at = 0; at < length_; at += planes_) {
      const std::uint64_t voting = a[at] & b[at];
      std::uint64_t differing = 0;
      for (index_t plane = 1; plane < planes_; ++plane) differing |= a[at + plane] ^ b[at + plane];
      both += std::popcount(voting);
      alike += std::popcount(voting & ~differing);
    }
    return {static_cast<double>(both), static_cast<double>(alike)};
  }

 private:
  index_t planes_;
  index_t rows_ = 0;
  index_t length_ = 0;
  std::vector<std::uint64_t> words_;
};

/// The sources that repeat a rule: they fire on much the same rows, and mostly for the same class.
inline std::vector<index_t> echoes_of_rules(const roster& who, const vote_matrix& sample) {
  std::vector<index_t> order;
  std::vector<char> covered(who.classes);
  for (index_t j = 0; j < std::ssize(who.sources); ++j) {
    if (who.sources[j].votes >= 10) order.push_back(j);
    if (who.sources[j].rule) covered[who.tokens[who.sources[j].first].label] = 1;
  }
  // Among crowd workers, one who always gives the same answer shares its rows with others and is copied by none.
  const bool rule_set = std::ranges::count(covered, 1) > 1;
  std::erase_if(order, [&](index_t j) { return !rule_set && !who.sources[j].rule; });
  std::ranges::stable_sort(order, {}, [&](index_t j) {
    return std::tuple(!who.sources[j].rule, who.sources[j].last - who.sources[j].first, -who.sources[j].votes);
  });
  order.resize(std::min(order.size(), most_compared));
  std::vector<index_t> functions(order.size());
  std::ranges::transform(order, functions.begin(), [&](index_t j) { return who.sources[j].functions[0]; });
  const vote_planes planes(sample, functions);
  const double rows = planes.rows();
  std::vector<std::pair<index_t, double>> originals;
  std::vector<index_t> echoes;
  for (index_t j = 0; j < std::ssize(order); ++j) {
    const bool rule = who.sources[order[j]].rule;
    const double ours = planes.compare(j, j).both;
    bool echo = false;
    bool repeats = false;
    vote_planes::overlap elsewhere;
    for (const auto& [k, theirs] : originals) {
      const auto [both, alike] = planes.compare(j, k);
      const double scale = std::sqrt(ours * (rows - ours) * theirs * (rows - theirs));
      echo |= both >= 10 && alike > 0.7 * both && both * rows - ours * theirs > (rule ? 0.7 : 0.5) * scale;
      if (alike > 0.7 * theirs && ours < 0.5 * rows) {
        repeats = true;
      } else {
        elsewhere = {elsewhere.both + both, elsewhere.alike + alike};
      }
    }
    // Random votes can outnumber those of the narrow rule that they were added to.
    echo |= !rule && repeats && elsewhere.alike < (0.15 + 0.85 / static_cast<double>(who.classes)) * elsewhere.both;
    if (echo) echoes.push_back(order[j]);
    if (rule && !echo) originals.emplace_back(j, ours);
  }
  return echoes;
}

/// Votes that err independently have correlations of the form skill_j * skill_k. Copies exceed that.
class dependence {
 public:
  dependence(const roster& who, const vote_matrix& sample) : weights_(who.sources.size(), 1) {
    for (index_t j = 0; j < std::ssize(who.sources); ++j) {
      const source& one = who.sources[j];
      if (!one.rule && one.last - one.first > 1 && one.votes >= fewest_rows) voters_.push_back(j);
    }
    std::ranges::stable_sort(voters_, std::greater{}, [&](index_t j) { return who.sources[j].votes; });
    voters_.resize(std::min(voters_.size(), most_compared));
    measure_pairs(who, sample);
    fit_skills();
    const std::vector<double> shares = share_out([&](const pair& p) { return copied(p); });
    for (std::size_t j = 0; j < voters_.size(); ++j) weights_[voters_[j]] = shares[j];
    two_camps_ = find_two_camps();
  }

  /// Whether the voters fall into two camps, with copies in each. Either camp could then be the one that is right.
  bool two_camps() const { return two_camps_; }

  /// For each source, the power of its likelihood: 1 if it is independent, about 1/m among m close copies.
  const std::vector<double>& weights() const { return weights_; }

 private:
  static constexpr double fewest_rows = 20;

  struct pair {
    std::int32_t j;
    std::int32_t k;
    float correlation;
    float variance;           ///< Of the correlation.
    array<float, 2> present;  ///< The share of j's votes at which k votes too, and the reverse.
  };

  void measure_pairs(const roster& who, const vote_matrix& sample) {
    const index_t count = std::ssize(voters_);
    std::vector<index_t> functions;
    std::vector<float> shares(count * who.classes);
    for (index_t j = 0; j < count; ++j) {
      const source& one = who.sources[voters_[j]];
      functions.push_back(one.functions[0]);
      for (index_t t = one.first; t < one.last; ++t) {
        shares[j * who.classes + who.tokens[t].label] = static_cast<float>(who.tokens[t].votes / one.votes);
      }
    }
    const auto chance = [&](index_t j, index_t k) {
      const float* const ours = &shares[j * who.classes];
      return std::transform_reduce(ours, ours + who.classes, &shares[k * who.classes], 0.0);
    };
    const vote_planes planes(sample, functions);
    std::vector<double> votes(count);
    std::vector<double> spread(count);
    for (std::int32_t j = 0; j < count; ++j) {
      votes[j] = planes.compare(j, j).both;
      spread[j] = std::sqrt(std::max(1 - chance(j, j), 1e-6));
      for (std::int32_t k = 0; k < j; ++k) {
        const auto [both, alike] = planes.compare(j, k);
        if (both < fewest_rows) continue;
        const double scale = spread[j] * spread[k];
        const double agreement = (alike + 1) / (both + 2);
        pairs_.push_back({j,
                          k,
                          static_cast<float>(std::clamp((alike / both - chance(j, k)) / scale, -1.0, 1.0)),
                          static_cast<float>(agreement * (1 - agreement) / both / (scale * scale)),
                          {{static_cast<float>(both / votes[j]), static_cast<float>(both / votes[k])}}});
      }
    }
  }

  /// Weights that sum to 1 over each voter and those like it, with `likeness` from 0 to 1.
  template <class Likeness>
  std::vector<double> share_out(const Likeness& likeness) const {
    std::vector<std::pair<const pair*, double>> alike;
    for (const pair& p : pairs_) {
      if (const double value = likeness(p); value > 0) alike.emplace_back(&p, value);
    }
    std::vector<double> shares(voters_.size(), 1);
    for (int round = 0; round < 4; ++round) {
      std::vector<double> totals = shares;
      for (const auto& [p, value] : alike) {
        totals[p->j] += value * p->present[0] * shares[p->k];
        totals[p->k] += value * p->present[1] * shares[p->j];
      }
      std::ranges::transform(shares, totals, shares.begin(), std::divides{});
    }
    return shares;
  }

  /// The correlation of a pair's errors.
  double residual(const pair& p) const {
    const double expected = skills_[p.j] * skills_[p.k];
    return (p.correlation - expected) / (1 - expected);
  }

  /// The same, if it is beyond chance and beyond what voters share by being good at the same classes.
  double copied(const pair& p) const {
    const double excess = p.correlation - skills_[p.j] * skills_[p.k];
    const double variance =
        p.variance + std::pow(skills_[p.k], 2) / precisions_[p.j] + std::pow(skills_[p.j], 2) / precisions_[p.k];
    return excess * excess > 9 * variance && residual(p) > 0.2 ? residual(p) : 0;
  }

  /// Camps are what close pairs connect.
  bool find_two_camps() const {
    std::vector<std::int32_t> camp(voters_.size());
    std::iota(camp.begin(), camp.end(), 0);
    for (const pair& p : pairs_) {
      if (p.correlation > 0.4 && camp[p.j] != camp[p.k]) std::ranges::replace(camp, +camp[p.j], +camp[p.k]);
    }
    std::set<std::int32_t> copying;
    for (const pair& p : pairs_) {
      if (camp[p.j] == camp[p.k] && copied(p) > 0) copying.insert(camp[p.j]);
    }
    return copying.size() == 2 && std::ranges::all_of(camp, [&](std::int32_t c) { return copying.contains(c); });
  }

  /// Robust least squares. It starts by doubting the closest pairs, or a group of copies would pass for the truth, and
  /// stays near the fit without copies unless the other pairs speak against that.
  void fit_skills() {
    std::vector<float> trust(pairs_.size(), 1);
    skills_.assign(voters_.size(), 0.5);
    improve_skills(std::vector<double>(voters_.size(), 1), trust, std::vector(skills_));
    const std::vector<double> plain = skills_;

    const auto closeness = [](const pair& p) { return std::pow(std::max(p.correlation, 0.0F), 2); };
    std::ranges::transform(pairs_, trust.begin(), [&](const pair& p) { return std::pow(1 - closeness(p), 8); });
    skills_.assign(voters_.size(), 0.5);
    improve_skills(share_out(closeness), trust, plain);
    for (int round = 0; round < 5; ++round) {
      std::ranges::transform(pairs_, trust.begin(), [&](const pair& p) {
        const double excess = std::max(p.correlation - skills_[p.j] * skills_[p.k], 0.0);
        const double doubt = 1 + excess * excess / (4 * p.variance + 0.0025);
        return 1 / (doubt * doubt);
      });
      improve_skills(share_out([&](const pair& p) { return copied(p); }), trust, plain);
    }
  }

  void improve_skills(const std::vector<double>& shares, const std::vector<float>& trust,
                      const std::vector<double>& anchors) {
    constexpr double pull = 2;
    double moved = 1;
    for (int step = 0; step < 20 && moved > 1e-3; ++step) {
      std::vector<double> products(voters_.size());
      precisions_.assign(voters_.size(), pull);
      for (std::size_t i = 0; i < pairs_.size(); ++i) {
        const pair& p = pairs_[i];
        const double weight = trust[i] / (p.variance + 1e-3);
        for (const auto& [j, k] : {std::pair(p.j, p.k), std::pair(p.k, p.j)}) {
          products[j] += weight * shares[k] * skills_[k] * p.correlation;
          precisions_[j] += weight * shares[k] * skills_[k] * skills_[k];
        }
      }
      moved = 0;
      for (std::size_t j = 0; j < skills_.size(); ++j) {
        const double way = std::clamp((products[j] + pull * anchors[j]) / precisions_[j], -0.999, 0.999) - skills_[j];
        skills_[j] += way / 2;
        moved = std::max(moved, std::abs(way));
      }
    }
  }

  std::vector<double> precisions_;  ///< Of the skills.
  std::vector<index_t> voters_;     ///< The sources with enough votes to tell.
  std::vector<pair> pairs_;
  std::vector<double> skills_;
  std::vector<double> weights_;
  bool two_camps_ = false;
};

}  // namespace lt::weak::inline LT_TARGET::detail
