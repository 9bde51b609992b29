#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "lt/backend/host/allocator.hpp"
#include "lt/weak/votes.hpp"

namespace lt::weak::inline LT_TARGET {

/// What a label model concludes: for each row the probability of every class, or zeros where no function voted.
class soft_labels {
 public:
  soft_labels(index_t rows, index_t classes) : rows_(rows), classes_(classes), values_(rows * classes) {}

  index_t rows() const { return rows_; }
  index_t classes() const { return classes_; }
  std::span<float> operator[](index_t row) { return std::span(values_).subspan(row * classes_, classes_); }
  std::span<const float> operator[](index_t row) const { return std::span(values_).subspan(row * classes_, classes_); }

  /// All of them, as the losses take soft targets.
  matrix_view<const float> view() const { return {values_.data(), rows_, classes_}; }

  /// The most probable class of a row, the first of equals, or `abstain` where no function voted.
  label_t label(index_t row) const { return most_probable((*this)[row]); }

  std::vector<label_t> labels() const {
    std::vector<label_t> all(rows_);
    for (index_t row = 0; row < rows_; ++row) all[row] = label(row);
    return all;
  }

  /// 1 if `truth` is the row's most probable class, 1/k if it is one of k equals, and otherwise 0.
  double credit(index_t row, label_t truth) const {
    const auto shares = (*this)[row];
    const float best = std::ranges::max(shares);
    return best > 0 && shares[truth] == best ? 1 / static_cast<double>(std::ranges::count(shares, best)) : 0;
  }

  /// The mean credit over the rows that have a vote and whose `truth` is not -1; NaN if there are none.
  double accuracy(std::span<const label_t> truth) const {
    require<shape_error>(std::ssize(truth) == rows_, "accuracy: there are ", truth.size(), " labels for ", rows_,
                         " rows");
    require_labels("accuracy", vote_matrix(rows_, classes_), truth);
    double right = 0;
    double scored = 0;
    for (index_t row = 0; row < rows_; ++row) {
      if (truth[row] == abstain || label(row) == abstain) continue;
      right += credit(row, truth[row]);
      ++scored;
    }
    return right / scored;
  }

 private:
  index_t rows_;
  index_t classes_;
  std::vector<float, aligned_allocator<float>> values_;
};

}  // namespace lt::weak::inline LT_TARGET
