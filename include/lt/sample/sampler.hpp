#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>
#include <vector>

#include "lt/core/backend.hpp"
#include "lt/core/buffer.hpp"
#include "lt/sample/draws.hpp"

namespace lt {

/// What training asks of a sampler: to write its next row numbers into backend memory.
template <class S, class B>
concept Sampler = requires(S& sampler, vector_view<index_t, B> rows) { sampler.fill(rows); };

/// All that a sampler needs to resume. It is the same on every rank and backend.
struct sampler_state {
  std::uint64_t fingerprint = 0;  ///< Of the kind of sampler, its options and its data.
  std::uint64_t position = 0;

  friend bool operator==(const sampler_state&, const sampler_state&) = default;
};

inline namespace LT_TARGET {

/// What all of lt's samplers share: an endless stream of row numbers, in which the draw at a position depends on the
/// options and the data alone, not on the backend, the threads, the ranks or the sizes of the batches.
template <class Derived, Backend B>
class basic_sampler {
 public:
  using backend = B;

  /// Writes the next draws into a view or container of backend `B`. Allocates nothing and does not wait.
  void fill(vector_view<index_t, B> rows) {
    static_cast<Derived&>(*this).draw({position_ + rank_, ranks_, rows.size}, rows.data);
    position_ += static_cast<std::uint64_t>(rows.size) * ranks_;
  }
  template <VectorLike Rows>
  void fill(Rows&& rows) {
    static_assert(std::same_as<decltype(as_vector(rows)), vector_view<index_t, B>>,
                  "fill needs writable lt::index_t values in the memory of the sampler's backend");
    fill(as_vector(rows));
  }

  /// The next `n` draws.
  typename B::template vector<index_t> next(index_t n) {
    auto rows = B::template zeros<index_t>(n);
    fill(vector_view<index_t, B>{raw_pointer(rows), n});
    return rows;
  }

  /// The number of draws so far, on all ranks together.
  std::uint64_t position() const { return position_; }
  void seek(std::uint64_t position) { position_ = position; }

 protected:
  /// Writes the draws at these positions. A sampler that is more than its `law()` hides this.
  void draw(kernel::strided_positions at, index_t* rows) { launch(static_cast<Derived&>(*this).law(), at, rows); }

  template <class Law>
  static void launch(const Law& law, kernel::strided_positions at, index_t* rows) {
    constexpr int width = B::concurrency > 1 ? 1 : 256;
    B::for_each(divide_up(at.count, width), kernel::draw_rows<Law, width>{law, at, rows}, width * Law::cost);
  }

 private:
  std::uint64_t position_ = 0;
  std::uint64_t rank_ = 0;
  std::uint64_t ranks_ = 1;
};

}  // namespace LT_TARGET
}  // namespace lt
