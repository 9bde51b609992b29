#pragma once

// Each gives the markup of one panel, or nothing where the content lacks what it shows.

#include "dt2/report/page.hpp"

namespace dt2::html {

std::string balance_panel(const report_content& content);
std::string training_panel(const report_content& content);
std::string per_class_panel(const report_content& content);
std::string distributions_panel(const report_content& content);
std::string confusions_panel(const report_content& content);

/// The point of the sweep that is nearest to the model's own balance. There must be a sweep.
const balance_point& own_point(const report_content& content);

/// Whether the scored predictions are those of that point, and not of another task, balance or model.
bool sweep_is_of_scores(const report_content& content);

/// "ACBS", or "rebalancing" for another kind of stage 2.
std::string_view stage_two_name(const model& trained);

}  // namespace dt2::html
