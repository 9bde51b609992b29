#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "dt2/io/dataset.hpp"
#include "lt/scene/recall.hpp"

namespace dt2 {

struct eval_options {
  data_location data;
  fs::path predictions;
  std::string split;  ///< Empty for "test", or the only one.
  lt::scene::protocol protocol = lt::scene::protocol::standard;
  bool per_class = false;
  bool json = false;
  lt::scene::bootstrap_options bootstrap{.resamples = 0};  ///< No intervals with 0 resamples.
};

struct evaluation {
  lt::scene::recall_report recall;  ///< Shares from 0 to 1, as in `recall.at_k(50).mean_recall`.
  std::string split;
  lt::scene::protocol protocol = lt::scene::protocol::standard;
  std::vector<std::string> predicates;
  std::vector<lt::index_t> training_rows;  ///< Per predicate; empty without a training split.
  lt::index_t foreign_images = 0;          ///< Predicted, and not in the split.
  std::vector<std::string> foreign_names;  ///< Predicted labels and predicates that the data set lacks.
  std::vector<std::string> entities;
  std::optional<lt::scene::bootstrap_options> bootstrap;
};

/// Scores a scene file of predictions, read as a stream, against a split.
/// @throws input_error if the split has no relations or shares no image with the file.
evaluation evaluate(const dataset& data, const fs::path& predictions, std::string_view split = {},
                    lt::scene::protocol protocol = lt::scene::protocol::standard,
                    std::optional<lt::scene::bootstrap_options> bootstrap = std::nullopt);

/// A table of percentages for people, with notes on what was left out.
void print_evaluation(std::ostream& out, const evaluation& result);

/// One object of percentages.
std::string evaluation_json(const evaluation& result, bool per_class = false);

/// `dt2 eval`.
void run_eval(const eval_options& options, std::ostream& out);

}  // namespace dt2
