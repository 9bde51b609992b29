#pragma once

#include <optional>

#include "dt2/report/page.hpp"

namespace dt2 {

struct eval_report_options {
  fs::path file;      ///< The HTML file to write.
  fs::path run;       ///< The run that made the predictions, for the panels on the model; or empty.
  fs::path features;  ///< As that run was trained with.
  engine_options engine;
  std::string title;  ///< Empty for the data set's name.
  bool overwrite = false;
  bool embed_images = false;
};

/// The report of one evaluation. Give `evaluate` its observer, and then `write` it.
class eval_report {
 public:
  /// Checks all that it can before the scoring starts. `data` must outlive it.
  /// @throws input_error if the run does not fit the split, or the file may not be replaced.
  eval_report(eval_report_options options, const dataset& data, const data_split& split, fs::path predictions);

  score_observer observer();

  void write(const evaluation& scores) &&;

 private:
  eval_report_options options_;
  const dataset* data_;
  const data_split* split_;
  fs::path predictions_;
  output_file file_;
  case_collector found_;
  std::optional<model> trained_;
  std::unique_ptr<engine> device_;
  model_input input_;
  loss_curves losses_;
};

}  // namespace dt2
