#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "lt/acbs.hpp"
#include "support/backend.hpp"
#include "support/values.hpp"

namespace lt::test {

/// Rows around one corner of a simplex for each class, overlapping enough that a prior matters.
struct blobs {
  std::vector<label_t> labels;
  std::vector<float> values;
  test_matrix<float> features;

  blobs(const std::vector<index_t>& counts, std::uint64_t seed) {
    const auto classes = std::ssize(counts);
    for (label_t c = 0; c < classes; ++c) labels.insert(labels.end(), counts[c], c);
    values = random_values<float>(std::ssize(labels) * classes, seed, -0.7, 0.7);
    for (index_t i = 0; i < std::ssize(labels); ++i) values[i * classes + labels[i]] += 1;
    features = test_matrix<float>(std::ssize(labels), classes, values);
  }

  /// Replaces each value by `change(value, row, column)`.
  void edit(auto change) {
    const index_t cols = features.cols();
    for (index_t i = 0; i < std::ssize(values); ++i) values[i] = change(values[i], i / cols, i % cols);
    features = test_matrix<float>(features.rows(), cols, values);
  }

  labelled<float, backend> data() const { return {features, labels}; }

  double recall(const linear_classifier<float, backend>& classifier, label_t c) const {
    const auto predicted = to_host(classifier.predict(features));
    double hits = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) hits += labels[i] == c && predicted[i] == c;
    return hits / static_cast<double>(std::ranges::count(labels, c));
  }
};

/// Draws one row for ever.
struct stuck_sampler {
  index_t row;
  void fill(vector_view<index_t, backend> rows) const { lt::fill(rows, row); }
};

/// Cross-entropy that notes how far through the run it is asked for.
struct scheduled_loss {
  std::vector<double>* asked;
  cross_entropy at(double progress) const {
    asked->push_back(progress);
    return {};
  }
};

}  // namespace lt::test
