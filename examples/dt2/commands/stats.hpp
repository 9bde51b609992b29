#pragma once

#include <iosfwd>

#include "dt2/io/dataset.hpp"

namespace dt2 {

struct stats_options {
  data_location data;
  bool json = false;
};

/// `dt2 stats`: the size of each split, both long tails, and what is wrong with the data.
void run_stats(const stats_options& options, std::ostream& out);

}  // namespace dt2
