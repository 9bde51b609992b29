#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "lt/backend/host/threads.hpp"
#include "lt/core/view.hpp"

namespace lt::weak {

/// The vote of a function that has no opinion, the label of a row without a vote, and an unknown label.
inline constexpr label_t abstain = ignored;

/// The most classes that a vote matrix may have.
inline constexpr index_t max_classes = index_t{1} << 16;

inline namespace LT_TARGET {

/// The most probable class, the first of equals, or `abstain` if every probability is zero.
inline label_t most_probable(std::span<const float> probabilities) {
  const auto best = std::ranges::max_element(probabilities);
  return best != probabilities.end() && *best > 0 ? static_cast<label_t>(best - probabilities.begin()) : abstain;
}

/// What each labelling function says of each row: a class or `abstain`, and for some functions the probability of every
/// class. Copies and subsets share the votes.
class vote_matrix {
 public:
  /// No functions yet: see `add_votes` and `add_probabilities`.
  vote_matrix(index_t rows, index_t classes) : rows_(rows), classes_(classes) {
    require<shape_error>(rows >= 0, "vote_matrix: there cannot be ", rows, " rows");
    require(classes >= 2 && classes <= max_classes, "vote_matrix: there must be from 2 to ", max_classes,
            " classes, not ", classes);
  }

  /// Views a matrix of any integers, a row an example and a column a function, without copying; it must outlive this.
  /// With `classes` left out there is one more than the largest vote, and at least two.
  /// @throws lt::value_error if a vote is neither a class nor -1.
  template <MatrixLike Votes>
    requires std::integral<value_of<Votes>> && std::same_as<backend_of<Votes>, host> &&
             (std::is_lvalue_reference_v<Votes> || std::is_trivially_copyable_v<Votes>)
  explicit vote_matrix(Votes&& votes, index_t classes = 0)
      : vote_matrix(as_matrix(votes).rows, classes == 0 ? max_classes : classes) {
    const label_t largest = view_columns<value_of<Votes>>(as_matrix(votes), nullptr);
    if (classes == 0) classes_ = std::max(2, largest + 1);
  }

  /// Takes over `rows` x `functions` votes in row-major order.
  vote_matrix(std::vector<label_t> votes, index_t rows, index_t functions, index_t classes = 0)
      : vote_matrix(rows, classes == 0 ? max_classes : classes) {
    const auto owned = std::make_shared<const std::vector<label_t>>(std::move(votes));
    const label_t largest = view_columns<label_t>(as_matrix(*owned, rows, functions), owned);
    if (classes == 0) classes_ = std::max(2, largest + 1);
  }

  /// Adds a function, given its vote on each row.
  void add_votes(std::vector<label_t> votes) {
    const auto owned = std::make_shared<const std::vector<label_t>>(std::move(votes));
    view_columns<label_t>(as_matrix(*owned, rows_, 1), owned);
  }

  /// Adds a function, given rows x classes probabilities in row-major order. Each row is scaled to sum to 1 and votes
  /// for its most probable class. A row that prefers no class, such as one of zeros, abstains.
  /// @throws lt::value_error if one is negative or not finite.
  void add_probabilities(std::vector<float> probabilities) {
    const auto all = as_matrix(probabilities, rows_, classes_);
    std::vector<label_t> votes(rows_, abstain);
    for (index_t row = 0; row < rows_; ++row) {
      const std::span<float> shares(all[row], classes_);
      double total = 0;
      for (const float p : shares) {
        require(p >= 0 && std::isfinite(p), "vote_matrix: function ", functions(), " gives row ", row,
                " the probability ", p);
        total += p;
      }
      if (std::ranges::count(shares, shares[0]) == classes_) continue;
      for (float& p : shares) p = static_cast<float>(p / total);
      votes[row] = most_probable(shares);
    }
    add_votes(std::move(votes));
    columns_.back().probabilities = std::make_shared<const std::vector<float>>(std::move(probabilities));
  }

  /// Adds the functions of another matrix over the same rows and classes.
  void add(const vote_matrix& other) {
    require<shape_error>(other.rows_ == rows_ && other.classes_ == classes_, "vote_matrix: votes on ", other.rows_,
                         " rows and ", other.classes_, " classes do not fit ", rows_, " rows and ", classes_,
                         " classes");
    for (index_t j = 0, count = other.functions(); j < count; ++j) columns_.push_back(other.columns_[j]);
  }

  index_t rows() const { return rows_; }
  index_t functions() const { return std::ssize(columns_); }
  index_t classes() const { return classes_; }

  label_t operator()(index_t row, index_t function) const {
    label_t vote = abstain;
    read_column(function, row, 1, &vote, 1);
    return vote;
  }

  bool gives_probabilities(index_t function) const { return columns_[function].probabilities != nullptr; }

  /// A function's probabilities for a row. They are empty if it abstains there or only votes.
  std::span<const float> probabilities(index_t row, index_t function) const {
    if (!gives_probabilities(function) || (*this)(row, function) == abstain) return {};
    return std::span(*columns_[function].probabilities).subspan(row * classes_, classes_);
  }

  /// These functions only, in this order.
  vote_matrix subset(std::span<const index_t> chosen) const {
    vote_matrix result(rows_, classes_);
    for (const index_t j : chosen) {
      require(j >= 0 && j < functions(), "vote_matrix: there is no function ", j, " among ", functions());
      result.columns_.push_back(columns_[j]);
    }
    return result;
  }

  /// A copy of these rows only, in this order.
  vote_matrix gather(std::span<const index_t> chosen) const {
    for (const index_t row : chosen) require(row >= 0 && row < rows_, "vote_matrix: there is no row ", row);
    vote_matrix result(std::ssize(chosen), classes_);
    for (index_t j = 0; j < functions(); ++j) {
      std::vector<label_t> votes(chosen.size());
      std::ranges::transform(chosen, votes.begin(), [&](index_t row) { return (*this)(row, j); });
      result.add_votes(std::move(votes));
      if (!gives_probabilities(j)) continue;
      auto shares = std::make_shared<std::vector<float>>();
      for (const index_t row : chosen) {
        const float* const from = columns_[j].probabilities->data() + row * classes_;
        shares->insert(shares->end(), from, from + classes_);
      }
      result.columns_.back().probabilities = std::move(shares);
    }
    return result;
  }

  /// The same functions, but those that give probabilities abstain where their largest is under `confidence`.
  vote_matrix confident(double confidence) const {
    require(confidence >= 0 && confidence <= 1, "vote_matrix: the confidence ", confidence, " is not from 0 to 1");
    vote_matrix result(rows_, classes_);
    for (index_t j = 0; j < functions(); ++j) {
      if (!gives_probabilities(j)) {
        result.columns_.push_back(columns_[j]);
        continue;
      }
      std::vector<label_t> votes(rows_);
      for (index_t row = 0; row < rows_; ++row) {
        const label_t vote = (*this)(row, j);
        votes[row] = vote != abstain && probabilities(row, j)[vote] >= static_cast<float>(confidence) ? vote : abstain;
      }
      result.add_votes(std::move(votes));
      result.columns_.back().probabilities = columns_[j].probabilities;
    }
    return result;
  }

  /// Calls `f(row, votes)` for each row from `first` to before `last`, with a span of every function's vote.
  template <class F>
  void for_rows(index_t first, index_t last, F&& f) const {
    constexpr index_t block = 64;
    const index_t width = functions();
    std::vector<label_t> votes(block * width);
    for (; first < last; first += block) {
      const index_t count = std::min(block, last - first);
      for (index_t j = 0; j < width; ++j) read_column(j, first, count, votes.data() + j, width);
      for (index_t i = 0; i < count; ++i) f(first + i, std::span<const label_t>(votes.data() + i * width, width));
    }
  }

 private:
  struct column {
    const void* votes;
    index_t stride;
    void (*read)(const column& from, index_t first, index_t count, label_t* to, index_t to_stride);
    std::shared_ptr<const void> owner;
    std::shared_ptr<const std::vector<float>> probabilities;
  };

  template <class T>
  static void read_as(const column& from, index_t first, index_t count, label_t* to, index_t to_stride) {
    const index_t stride = from.stride;
    const T* const votes = static_cast<const T*>(from.votes) + first * stride;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): votes are numbers, whatever their size.
    for (index_t i = 0; i < count; ++i) to[i * to_stride] = static_cast<label_t>(votes[i * stride]);
  }

  void read_column(index_t function, index_t first, index_t count, label_t* to, index_t to_stride) const {
    columns_[function].read(columns_[function], first, count, to, to_stride);
  }

  /// Checks and adds each column as a function, and returns the largest vote.
  template <class T>
  label_t view_columns(matrix_view<const T> votes, const std::shared_ptr<const void>& owner) {
    label_t largest = abstain;
    for (index_t row = 0; row < votes.rows; ++row) {
      for (index_t j = 0; j < votes.cols; ++j) {
        const auto vote = +votes[row][j];
        if (std::cmp_less(vote, abstain) || std::cmp_greater_equal(vote, classes_)) [[unlikely]] {
          fail("vote_matrix: function ", functions() + j, " votes ", vote, " on row ", row,
               ", but a vote is a class from 0 to ", classes_ - 1, ", or -1 to abstain");
        }
        largest = std::max(largest, static_cast<label_t>(vote));
      }
    }
    for (index_t j = 0; j < votes.cols; ++j) {
      columns_.push_back({votes.rows > 0 ? votes.data + j : nullptr, votes.stride, read_as<T>, owner, nullptr});
    }
    return largest;
  }

  index_t rows_;
  index_t classes_;
  std::vector<column> columns_;
};

/// Checks labels that go with `votes`: none at all, or for each row a class or -1.
inline void require_labels(const char* operation, const vote_matrix& votes, std::span<const label_t> labels) {
  require<shape_error>(labels.empty() || std::ssize(labels) == votes.rows(), operation, ": there are ", labels.size(),
                       " known labels for ", votes.rows(), " rows; mark the unknown ones with -1");
  for (index_t row = 0; row < std::ssize(labels); ++row) {
    require(labels[row] >= abstain && labels[row] < votes.classes(), operation, ": row ", row, " has the label ",
            labels[row], ", but there are ", votes.classes(), " classes");
  }
}

}  // namespace LT_TARGET
}  // namespace lt::weak
