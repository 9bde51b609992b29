#include "dt2/commands/eval.hpp"

#include <ostream>

#include "dt2/io/progress.hpp"
#include "dt2/report/figures.hpp"

namespace dt2 {

void run_eval(const eval_options& options, std::ostream& out) {
  const auto bootstrap = options.bootstrap.resamples > 0 ? std::optional(options.bootstrap) : std::nullopt;
  const evaluation result =
      evaluate(load_dataset(options.data), options.predictions, options.split, options.protocol, bootstrap);
  if (options.json) {
    if (result.recall.annotated_pairs_only) warn(annotated_pairs_note);
    for (const std::string& mismatch : mismatches(result)) warn(mismatch);
    out << evaluation_json(result, options.per_class);
    return;
  }
  print_evaluation(out, result);
  if (options.per_class) print_per_class(out, result);
}

}  // namespace dt2
