#pragma once

#include <iosfwd>
#include <vector>

#include "dt2/io/file.hpp"
#include "lt/core/config.hpp"

namespace dt2 {

enum class vote_model { standard, factor_graph, majority };

struct combine_options {
  fs::path votes;
  fs::path out;
  fs::path known;           ///< A .npy with a class or -1 for each row.
  lt::index_t classes = 0;  ///< 0 leaves it to the prior, or else to the files.
  vote_model model = vote_model::standard;
  std::vector<double> prior;
  double confidence = 0;
  bool quiet = false;
  bool overwrite = false;
};

/// `dt2 combine`: turns a vote matrix into probabilities, and prints the analysis of its functions.
void run_combine(const combine_options& options, std::ostream& out);

}  // namespace dt2
