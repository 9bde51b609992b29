#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "dt2/model/prediction.hpp"

namespace dt2 {

struct predict_options {
  fs::path run;  ///< A run's folder, or its model file.
  data_location input;
  fs::path out;
  std::optional<dt2::task> task;  ///< By default SGDet with detections, SGCls without labels, and otherwise PredCls.
  std::string split;
  std::optional<double> balance;
  fs::path detections;
  fs::path features;
  bool annotated_pairs = false;
  lt::scene::ranking_options ranking;
  engine_options engine;
};

/// `dt2 predict`.
void run_predict(const predict_options& options, std::ostream& out);

}  // namespace dt2
