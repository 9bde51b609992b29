#pragma once

#include "lt/loss/apply.hpp"
#include "lt/loss/softmax.hpp"

namespace lt {

/// How distillation compares the teacher's distribution p with the student's q.
enum class divergence {
  forward,         ///< KL(p || q)
  reverse,         ///< KL(q || p)
  jensen_shannon,  ///< b KL(p || m) + (1 - b) KL(q || m), where m = b p + (1 - b) q and b is the teacher's share
};

}  // namespace lt

namespace lt::inline LT_TARGET::kernel {

/// p d + q - p, where d = log(p / q). Summed over two distributions this is KL(p || q). Unlike p d alone it is never
/// negative, so nothing cancels when p and q are close, as they are at a high temperature; and an error in their
/// normalisers enters only squared.
template <class R, class V>
LT_HD LT_INLINE V kl_term(V p, V q, V d) {
  constexpr R near = sizeof(R) == 8 ? 1.0 / 256 : 0.1875;  // Where the series and the direct form are equally exact.
  const V square = d * d;
  const V series = ((d * R(-1.0 / 120) + R(1.0 / 24)) * d + R(-1.0 / 6)) * d + R(0.5);
  return math::select(square < V(near * near), p * square * series, times_or_zero(p, d) + (q - p));
}

/// The mean and deviation of a row's finite logits. A row without spread gets deviation 1.
template <class R>
struct row_moments {
  R mean = 0;
  R inverse_deviation = 1;
  R count = 1;

  LT_HD static auto where_finite(auto z, auto value) {
    return math::select(z == decltype(z)(-math::infinity<R>), decltype(z)(0), value);
  }

  LT_HD static row_moments of(auto team, const auto* logits) {
    // Measured from the peak, a constant row has a variance of exactly 0.
    const R peak = row_max(team, [&](auto lane) { return lane.load(logits); });
    const auto sums = team.sums([&](auto lane) {
      const auto z = lane.load(logits);
      return array{where_finite(z, z - peak), where_finite(z, R(1))};
    });
    const R offset = sums[0] / sums[1];
    const R squares = row_sum(team, [&](auto lane) {
      const auto z = lane.load(logits);
      const auto centred = where_finite(z, z - peak - offset);
      return centred * centred;
    });
    return {peak + offset, squares > tiny<R> * sums[1] ? math::sqrt(sums[1] / squares) : 1, sums[1]};
  }

  LT_HD auto standardised(auto z) const { return where_finite(z, (z - mean) * inverse_deviation); }
};

/// The softmaxes of a teacher's and a student's row.
template <class Softmax>
struct softmax_pair {
  using real = typename Softmax::real;
  Softmax p;
  Softmax q;
  real log_ratio = 0;  ///< Of q's total to p's.

  LT_HD void normalise(auto team, real teacher_sharpness, real student_sharpness) {
    const auto peaks = team.maxima([&](auto lane) { return array{p.logit(lane), q.logit(lane)}; });
    p.peak = peaks[0];
    q.peak = peaks[1];
    p.sharpness = teacher_sharpness;
    q.sharpness = student_sharpness;
    const auto totals = team.sums([&](auto lane) { return array{p.weigh(lane), q.weigh(lane)}; });
    p.normalise(totals[0]);
    q.normalise(totals[1]);
    log_ratio = math::log(q.total * p.inverse_total);
  }

  /// log(p / q)
  LT_HD auto gap(auto lane) const { return p.shifted(lane) - q.shifted(lane) + log_ratio; }

  LT_HD real forward_kl(auto team) const {
    return row_sum(team, [&](auto lane) { return kl_term<real>(p.probability(lane), q.probability(lane), gap(lane)); });
  }
};

/// `logits(row)` gives the function of the lane to take the softmax of.
template <class T, class R>
LT_HD auto compare_rows(auto team, const T* teacher, const T* student, array<R, 2> sharpness, auto logits) {
  softmax_pair<decltype(make_softmax(team, 1, logits(teacher)))> pair{make_softmax(team, 1, logits(teacher)),
                                                                      make_softmax(team, 2, logits(student))};
  pair.normalise(team, sharpness[0], sharpness[1]);
  return pair;
}

// A comparison returns the divergence of two rows, and `slope` times its derivative by the student's sharpened logits.

template <class R>
struct whole_divergence {
  divergence kind;
  R share;  ///< The teacher's.

  template <class T>
  LT_HD auto operator()(auto team, const T* teacher, const T* student, label_t, array<R, 2> sharpness, R slope) const {
    const auto rows = compare_rows(team, teacher, student, sharpness,
                                   [](const T* z) { return [z](auto lane) { return lane.load(z); }; });
    // The mixture m, log(p / m) and log(q / m). Dividing the larger of p and q by m keeps the logarithm finite.
    const auto mix = [*this, rows](auto lane) {
      const auto p = rows.p.probability(lane);
      const auto q = rows.q.probability(lane);
      const auto m = p * share + q * (1 - share);
      const auto larger = math::log(math::max(math::max(p, q), tiny<R>) / math::max(m, tiny<R>));
      return array{m, larger + math::min(rows.gap(lane), 0), larger - math::max(rows.gap(lane), 0)};
    };
    R value = 0;
    R student_kl = 0;
    if (kind == divergence::forward) {
      value = rows.forward_kl(team);
    } else if (kind == divergence::reverse) {
      value = student_kl = decltype(rows){rows.q, rows.p, -rows.log_ratio}.forward_kl(team);
    } else {
      const auto both = team.sums([&](auto lane) {
        const auto m = mix(lane);
        return array{kl_term<R>(rows.p.probability(lane), m[0], m[1]),
                     kl_term<R>(rows.q.probability(lane), m[0], m[2])};
      });
      value = share * both[0] + (1 - share) * both[1];
      student_kl = both[1];
      slope *= 1 - share;
    }
    return row_loss{value, [how = kind, rows, mix, student_kl, slope](auto lane) {
                      const auto q = rows.q.probability(lane, slope);
                      if (how == divergence::forward) return q - rows.p.probability(lane, slope);
                      return times_or_zero(q,
                                           (how == divergence::reverse ? -rows.gap(lane) : mix(lane)[2]) - student_kl);
                    }};
  }
};

/// factor * T^2 * a comparison of two rows at temperature T. Softmax ignores a row's mean, so standardising it comes
/// down to a temperature of its own.
template <class T, class B, class Comparison>
struct distillation_formula {
  using real = real_t<T>;
  matrix_view<const T, B> student;
  matrix_view<const T, B> teacher;
  real coldness;  ///< 1 / T
  real factor;    ///< Includes T^2.
  bool standardise;
  Comparison compare;

  LT_HD auto operator()(index_t row, label_t label, auto team) const {
    const T* const z = student[row];
    row_moments<real> own;
    array<real, 2> sharpness{coldness, coldness};
    if (standardise) {
      own = row_moments<real>::of(team, z);
      sharpness[0] *= row_moments<real>::of(team, teacher[row]).inverse_deviation;
      sharpness[1] *= own.inverse_deviation;
    }
    const auto inner = compare(team, teacher[row], z, label, sharpness, factor * sharpness[1]);
    // The deviation takes out the part of the gradient that would only stretch the row.
    const auto along = [&](auto lane) { return inner.gradient(lane) * own.standardised(lane.load(z)); };
    const real stretch = standardise ? row_sum(team, along) / own.count : 0;
    return row_loss{inner.value * factor, [this, inner, own, z, stretch](auto lane) {
                      const auto gradient = inner.gradient(lane);
                      return standardise ? gradient - own.standardised(lane.load(z)) * stretch : gradient;
                    }};
  }
};

/// Two formulas in one kernel, which reads each row from memory once and writes its gradient once.
template <class First, class Second>
struct sum_formula {
  First first;
  Second second;
  LT_HD auto operator()(index_t row, label_t label, auto team) const {
    const auto a = first(row, label, team);
    const auto b = second(row, label, team);
    return row_loss{a.value + b.value, [a, b](auto lane) { return a.gradient(lane) + b.gradient(lane); }};
  }
};

template <class R, class T, class B>
struct add_rows {
  matrix_view<const R, B> from;
  matrix_view<T, B> to;
  LT_HD void operator()(index_t row, auto lane) const {
    lane.store(to[row], lane.load(to[row]) + lane.load(from[row]));
  }
};

}  // namespace lt::inline LT_TARGET::kernel
