#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "lt/core/buffer.hpp"
#include "lt/sample/sampler.hpp"

namespace lt {

/// Where in the schedule a step is.
struct schedule_point {
  index_t round = 0;
  index_t step = 0;     ///< Within its phase of that round.
  double progress = 0;  ///< The share of this phase's steps, over all rounds, that came before.
};

inline namespace LT_TARGET {

/// The backend that a sampler names as its member type `backend`, or else the host.
template <class S>
struct sampler_backend : std::type_identity<host> {};

template <class S>
  requires requires { typename S::backend; }
struct sampler_backend<S> : std::type_identity<typename S::backend> {};

/// One distribution's turn in a round: `steps` times, `batch` rows from `sampler` go to `step`. That is called as
/// `step(rows)` or `step(rows, schedule_point)`, with a vector_view<const index_t, B> that lasts until the next call.
template <class S, class Step>
struct phase {
  S& sampler;
  index_t steps;
  Step step;
  index_t batch = 256;
};

template <class S, class Step>
phase(S&, index_t, Step, index_t = 0) -> phase<S, Step>;

/// Trains on any number of distributions in turn: each of the `rounds` rounds runs the phases in order. Samplers go on
/// from where they are. It allocates one batch of row numbers a phase, and never waits for the backend.
/// @throws lt::value_error if a count is negative or a batch is empty.
template <class... S, class... Step>
void alternate(index_t rounds, phase<S, Step>... phases) {
  require(rounds >= 0 && ((phases.steps >= 0 && phases.batch > 0) && ...),
          "alternate: rounds and steps must be at least 0, and batches at least 1");
  static_assert((Sampler<S, typename sampler_backend<S>::type> && ...),
                "a sampler needs fill(vector_view<index_t, B>), and `using backend = B` unless B is lt::host");
  const auto run = [rounds](index_t round, auto& turn, auto& rows) {
    for (index_t step = 0; step < turn.steps; ++step) {
      turn.sampler.fill(rows.view());
      const auto drawn = std::as_const(rows).view();
      if constexpr (std::invocable<decltype(turn.step)&, decltype(drawn), schedule_point>) {
        const double done = static_cast<double>(round * turn.steps + step) / static_cast<double>(rounds * turn.steps);
        turn.step(drawn, schedule_point{round, step, done});
      } else {
        turn.step(drawn);
      }
    }
  };
  [&](auto... rows) {
    for (index_t round = 0; round < rounds; ++round) (run(round, phases, rows), ...);
  }(buffer<index_t, typename sampler_backend<S>::type>(phases.batch)...);
}

}  // namespace LT_TARGET
}  // namespace lt
