#pragma once

#include <string_view>

#include "dt2/engine/engine.hpp"
#include "dt2/io/dataset.hpp"
#include "dt2/model/model.hpp"
#include "dt2/report/losses.hpp"

namespace dt2 {

/// Writes report.html and losses.json into the folder `run`, once the model is saved there. The report scores a bounded
/// sample of the validation images or, without any, of the training images. A failure is a warning, and throws nothing.
/// `data` is as `load_dataset` gave it; `split` and `features` are `--split` and `--features`, and may be empty.
void write_run_report(const fs::path& run, const model& trained, const dataset& data, std::string_view split,
                      const fs::path& features, const engine& device, const loss_curves& losses);

}  // namespace dt2
