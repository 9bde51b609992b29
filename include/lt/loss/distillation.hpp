#pragma once

#include "lt/loss/cross_entropy.hpp"
#include "lt/loss/distillation_formula.hpp"

/// Distillation. All that cross_entropy.hpp says of calls holds here too, with the teacher's logits after the
/// student's. The gradient is the student's. A class that both rule out with -inf adds nothing and has gradient 0.
namespace lt::inline LT_TARGET {
namespace losses {

/// The formula of a loss that has the members `temperature` and `standardise`.
template <class L, class T, class B, class Comparison>
auto tempered_formula(const L& loss, matrix_view<const T, B> student, matrix_view<const T, B> teacher, double factor,
                      Comparison compare) {
  using R = real_t<T>;
  const double temperature = loss.temperature;
  require_positive(temperature, "distillation: temperature");
  return kernel::distillation_formula<T, B, Comparison>{
      student,          teacher, static_cast<R>(1 / temperature), static_cast<R>(factor * temperature * temperature),
      loss.standardise, compare};
}

/// Likewise, with `divergence` and `teacher_share`.
template <class L, class T, class B, class R = real_t<T>>
auto divergence_formula(const L& loss, matrix_view<const T, B> student, matrix_view<const T, B> teacher,
                        double factor) {
  const double share = loss.teacher_share;
  require(share > 0 && share < 1, "distillation: teacher_share ", share, " is outside (0, 1)");
  return tempered_formula(loss, student, teacher, factor,
                          kernel::whole_divergence<R>{loss.divergence, static_cast<R>(share)});
}

struct no_targets {};
struct no_loss {};

/// Adds `base` to the distillation of `loss`: in the same kernel if it is of the family.
template <class L, class Base, class Student, class Teacher, class Targets, MatrixLike Gradient, class... Meter>
auto distil(const L& loss, const Base& base, Student& student, Teacher& teacher, Targets& given, Gradient& gradient,
            Meter&... meter_and_weight) {
  using T = value_of<Gradient>;
  using B = backend_of<Gradient>;
  const auto out = as_matrix(gradient);
  const auto in = input(student, out, "the student's logits");
  const auto formula = loss.formula(in, input(teacher, out, "the teacher's logits"));
  const auto launch = [&](auto& meter, [[maybe_unused]] double weight, auto counted) {
    targets<T, B> to;
    if constexpr (!std::same_as<Targets, const no_targets>) to = read_targets(given, out, meter);
    counted(to);
    if constexpr (std::same_as<Base, no_loss>) {
      run(formula, to.labels, out, meter);
    } else if constexpr (requires { base.formula(in, in); }) {
      run(kernel::sum_formula<decltype(base.formula(in, in)), decltype(loss.formula(in, in))>{base.formula(in, to.soft),
                                                                                              formula},
          to.labels, out, meter);
    } else {
      static_assert(Loss<Base, T, B> && Labels<Targets>, "the base must be an lt::Loss, and one's own needs labels");
      // The base may overwrite the student's logits, so it goes last.
      using R = real_t<T>;
      const matrix_view<R, B> spare{access::spare_gradient(meter, out.rows * out.cols), out.rows, out.cols};
      run(formula, to.labels, spare, meter);
      base(in, vector_view<const label_t, B>{to.labels, out.rows}, out, meter, static_cast<R>(weight));
      B::template map<R>(out.rows, out.cols, kernel::add_rows<R, T, B>{spare, out});
    }
  };
  return evaluate(launch, out, meter_and_weight...);
}

}  // namespace losses

/// Distillation alone: T^2 times the divergence between softmax(teacher / T) and softmax(student / T), averaged over
/// rows. Call it as `loss(student, teacher, gradient)`, or with labels before the gradient, which only serve to skip
/// the rows that are lt::ignored.
struct distillation {
  double temperature = 1;
  lt::divergence divergence = lt::divergence::forward;
  double teacher_share = 0.5;  ///< Of the mixture in Jensen-Shannon.
  bool standardise = false;    ///< First takes each row of logits to (z - mean) / deviation.

  auto operator()(MatrixLike auto&& student, auto&& teacher, auto&& third, auto&&... rest) const {
    if constexpr (losses::Labels<decltype(third)>) {
      return losses::distil(*this, losses::no_loss{}, student, teacher, third, rest...);
    } else {
      const losses::no_targets none;
      return losses::distil(*this, losses::no_loss{}, student, teacher, none, third, rest...);
    }
  }

  template <class T, class B>
  auto formula(matrix_view<const T, B> student, matrix_view<const T, B> teacher) const {
    return losses::divergence_formula(*this, student, teacher, 1);
  }
};

/// `base` + alpha * lt::distillation, called as `loss(student, teacher, targets, gradient)`. With a base of the
/// cross-entropy family it is one kernel; any other lt::Loss runs separately. An ignored row adds to neither term.
template <class Base = cross_entropy>
struct distilled {
  Base base;
  double alpha = 0.2;
  double temperature = 10;
  lt::divergence divergence = lt::divergence::forward;
  double teacher_share = 0.5;
  bool standardise = false;  ///< For the distillation term only.

  auto operator()(MatrixLike auto&& student, auto&&... rest) const {
    return losses::distil(*this, base, student, rest...);
  }

  template <class T, class B>
  auto formula(matrix_view<const T, B> student, matrix_view<const T, B> teacher) const {
    losses::require_non_negative(alpha, "distilled: alpha");
    return losses::divergence_formula(*this, student, teacher, alpha);
  }
};

}  // namespace lt::inline LT_TARGET
