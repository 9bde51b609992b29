#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "lt/loss/distillation.hpp"
#include "lt/sample/m_per_class.hpp"
#include "lt/train/alternate.hpp"
#include "lt/train/head_trainer.hpp"

namespace lt {

/// The mean losses of a finished round.
struct acbs_round {
  index_t round = 0;
  double p_loss = 0;  ///< Predicate loss + beta * teacher loss.
  double e_loss = 0;  ///< Student loss + alpha * distillation.
};

/// The defaults are the paper's.
struct acbs_options {
  std::uint64_t seed = 0;
  index_t rounds = 20;
  index_t p_steps = 100;      ///< Batches in a P-step.
  index_t e_steps = 100;      ///< Batches in an E-step.
  index_t per_predicate = 5;  ///< Relations of each predicate in a batch.
  index_t per_entity = 2;     ///< Entities of each class in a batch.
  /// Rarer predicates are not sampled, and so never predicted. If all are rarer, all are sampled.
  index_t min_predicate_count = 5;
  double alpha = 0.2;  ///< Weight of distillation. At 0 the student is balanced independently.
  double beta = 1;     ///< Weight of the teacher's loss. At 0 the teacher is not trained.
  double temperature = 10;
  lt::divergence divergence = lt::divergence::forward;  ///< Forward is KL(teacher || student).
  double learning_rate = 1e-3;
  index_t halve_every = 5;  ///< Rounds between halvings of the learning rate; 0 for none.
  std::function<void(const acbs_round&)> on_round;
};

/// In place of a sampler: use the algorithm's own.
struct default_sampler {};

inline namespace LT_TARGET {

/// Replaces parts of lt::acbs: `lt::acbs_parts{.predicate_loss = lt::focal{}}`. Batches keep their sizes.
template <class PredicateSampler = default_sampler, class EntitySampler = default_sampler,
          class PredicateLoss = cross_entropy, class EntityLoss = cross_entropy>
struct acbs_parts {
  PredicateSampler predicate_sampler;  ///< Draws rows of the relations.
  EntitySampler entity_sampler;        ///< Draws rows of the entities.
  PredicateLoss predicate_loss;
  EntityLoss entity_loss;  ///< For both the teacher and the student.
};

template <class R, Backend B>
struct acbs_heads {
  linear_classifier<R, B> predicate;  ///< W^p.
  linear_classifier<R, B> entity;     ///< W^e, the student: the one to classify entities with.
  linear_classifier<R, B> teacher;    ///< W^t.
};

namespace kernel {

struct ends_of {
  const index_t* ends;
  index_t arity;
  const index_t* relations;
  index_t* entities;
  LT_HD void operator()(index_t i) const { entities[i] = ends[relations[i / arity] * arity + i % arity]; }
};

}  // namespace kernel

namespace balancing {

/// A sampler, the caller's or m-per-class, with the backend named and the size of a balanced batch.
template <Backend B, class Given>
class distribution {
  static constexpr bool own = std::same_as<Given, default_sampler>;
  static_assert(own || Sampler<Given, B>, "a sampler needs fill(vector_view<index_t, B>) for the features' backend");

 public:
  using backend = B;

  template <class R>
  distribution(const labelled<R, B>& data, Given& given, m_per_class_options options)
      : sampler_([&]() -> decltype(sampler_) {
          const auto counts = data.counts();
          if (options.min_count > std::ranges::max(counts) || options.min_count < 1) options.min_count = 1;
          batch_ = options.m * std::ranges::count_if(counts, [&](index_t n) { return n >= options.min_count; });
          require(batch_ > 0, "acbs: a batch needs at least 1 row of each class, not ", options.m);
          if constexpr (own) {
            return m_per_class_sampler<B>(data.labels(), options);
          } else {
            return given;
          }
        }()) {}

  void fill(vector_view<index_t, B> rows) { sampler_.fill(rows); }
  index_t batch() const { return batch_; }

 private:
  index_t batch_ = 0;
  std::conditional_t<own, m_per_class_sampler<B>, Given&> sampler_;
};

/// A classifier that starts afresh, and follows the options' learning rate.
template <class R, Backend B>
head_trainer<R, B> fresh_head(const labelled<R, B>& data, index_t batch, const acbs_options& options,
                              std::uint64_t stream) {
  return {data, random_classifier<R, B>(data.features().cols, data.classes(), {options.seed, stream}), batch,
          adam_options{.learning_rate = options.learning_rate}};
}

/// The rounds of both forms of lt::acbs. `also` runs after each predicate batch; `later` are the further phases.
template <class R, Backend B, class Parts, class Also, class EndRound, class... Later>
linear_classifier<R, B> rounds(const labelled<R, B>& relations, const acbs_options& options, Parts& parts,
                               auto& sampler, Also also, EndRound end_round, Later... later) {
  require(options.rounds >= 0, "acbs: there are ", options.rounds, " rounds");
  auto head = fresh_head(relations, sampler.batch(), options, 2);
  loss_meter<R, B> meter;
  for (index_t round = 0; round < options.rounds; ++round) {
    const double rate = halved(options.learning_rate, round, options.halve_every);
    const double progress = static_cast<double>(round) / static_cast<double>(options.rounds);
    const auto p_step = [&](vector_view<const index_t, B> rows) {
      head.step(rows, at_progress(parts.predicate_loss, progress), meter);
      also(rows, meter, progress);
    };
    head.set_learning_rate(rate);
    alternate(1, phase{sampler, options.p_steps, p_step, sampler.batch()}, later(rate, progress)...);
    const acbs_round done{round, mean_loss(meter, options.p_steps, "acbs"), end_round()};
    if (options.on_round) options.on_round(done);
  }
  return std::move(head.classifier());
}

template <Backend B, class R, class Given>
distribution<B, Given> by_predicate(const labelled<R, B>& relations, Given& given, const acbs_options& options) {
  return {relations, given, {options.seed, 0, options.per_predicate, options.min_predicate_count}};
}

/// `ends` as checked row numbers in backend memory.
template <Backend B, class Ends>
buffer<index_t, B> checked_ends(const Ends& ends, index_t relations, index_t entities) {
  std::vector<index_t> rows;
  for (const auto row : to_host(ends)) rows.push_back(static_cast<index_t>(row));
  const index_t arity = std::ssize(rows) / relations;
  require<shape_error>(arity > 0 && arity * relations == std::ssize(rows), "acbs: ", rows.size(), " ends for ",
                       relations, " relations");
  if constexpr (MatrixLike<const Ends> && !VectorLike<const Ends>) {
    require<shape_error>(as_matrix(ends).rows == relations, "acbs: ends needs a row for each relation");
  } else if constexpr (requires { ends.shape()[0]; }) {
    require<shape_error>(ends.shape().size() == 1 || std::cmp_equal(ends.shape()[0], relations),
                         "acbs: ends needs a row for each relation");
  }
  for (index_t i = 0; i < std::ssize(rows); ++i) {
    require(rows[i] >= 0 && rows[i] < entities, "acbs: relation ", i / arity, " names entity ", rows[i],
            ", but there are ", entities);
  }
  return buffer<index_t, B>(rows);
}

}  // namespace balancing

/// Alternating class-balanced sampling (Desai, Wu, Tripathi and Vasconcelos, 2021, Algorithm 1) on frozen features, for
/// two long-tailed tasks whose rows are linked: each "relation" involves some "entities". A P-step draws relations
/// evenly over predicates, and trains W^p on them and the teacher W^t on their entities. An E-step draws entities
/// evenly over classes, and trains the student W^e with distillation from the teacher.
///
/// `ends` holds the entity rows of each relation, as a matrix or one relation after another; two is usual, and any
/// fixed number works. The backend is waited for once a round. The same options give the same heads.
/// @throws lt::shape_error or lt::value_error for inputs that do not fit, and lt::divergence_error if a loss is not
/// finite.
template <class R = float, Backend B = host, class Ends, class Parts = acbs_parts<>>
  requires std::integral<value_of<const Ends>>
acbs_heads<R, B> acbs(const labelled<R, B>& relations, const labelled<R, B>& entities, const Ends& ends,
                      const acbs_options& options = {}, Parts parts = {}) {
  require(options.alpha >= 0 && options.beta >= 0, "acbs: alpha and beta must be at least 0");
  const auto links = balancing::checked_ends<B>(ends, relations.rows(), entities.rows());
  const index_t arity = links.size() / relations.rows();
  auto by_predicate = balancing::by_predicate(relations, parts.predicate_sampler, options);
  balancing::distribution<B, decltype(parts.entity_sampler)> by_entity(entities, parts.entity_sampler,
                                                                       {options.seed, 1, options.per_entity});
  auto teacher = balancing::fresh_head(entities, arity * by_predicate.batch(), options, 3);
  auto student = balancing::fresh_head(entities, by_entity.batch(), options, 4);
  buffer<index_t, B> involved(arity * by_predicate.batch());
  matrix<R, B> advice(by_entity.batch(), entities.classes());
  loss_meter<R, B> e_meter;

  const auto teach = [&](vector_view<const index_t, B> rows, loss_meter<R, B>& meter, double progress) {
    if (options.beta == 0) return;
    B::for_each(involved.size(), kernel::ends_of{links.data(), arity, rows.data, involved.data()});
    teacher.step(involved.view(), at_progress(parts.entity_loss, progress), meter, static_cast<R>(options.beta));
  };
  const auto e_phase = [&](double rate, double progress) {
    teacher.set_learning_rate(rate);
    student.set_learning_rate(rate);
    using base = std::remove_cvref_t<decltype(at_progress(parts.entity_loss, progress))>;
    const distilled<base> loss{at_progress(parts.entity_loss, progress), options.alpha, options.temperature,
                               options.divergence};
    const auto e_step = [&, loss](vector_view<const index_t, B> rows) {
      if (options.alpha == 0) return student.step(rows, loss.base, e_meter);
      student.forward(rows);
      teacher.classifier().logits(student.features(), advice.view());
      loss(student.logits(), advice.view(), student.labels(), student.logits(), e_meter);
      student.update(e_meter);
    };
    return phase{by_entity, options.e_steps, e_step, by_entity.batch()};
  };
  const auto e_loss = [&] { return mean_loss(e_meter, options.e_steps, "acbs"); };
  auto predicate = balancing::rounds(relations, options, parts, by_predicate, teach, e_loss, e_phase);
  return {std::move(predicate), std::move(student.classifier()), std::move(teacher.classifier())};
}

/// The P-steps alone, for when there are no entity features. It gives the W^p of the full algorithm.
template <class R = float, Backend B = host, class Parts = acbs_parts<>>
linear_classifier<R, B> p_steps(const labelled<R, B>& relations, const acbs_options& options = {}, Parts parts = {}) {
  auto by_predicate = balancing::by_predicate(relations, parts.predicate_sampler, options);
  return balancing::rounds(relations, options, parts, by_predicate, [](auto&&...) {}, [] { return 0.0; });
}

}  // namespace LT_TARGET
}  // namespace lt
