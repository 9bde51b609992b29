#include "dt2/cli/cli.hpp"
#include "dt2/commands/stats.hpp"

namespace dt2 {

void add_stats(CLI::App& app) {
  auto [command, options] = add_command(
      app, "stats", "Show a data set's size, its long tails and what is wrong with it", "data/vrd", run_stats);
  add_data(command, options.data);
  command.add_flag("--json", options.json, "Print JSON");
}

void add_convert(CLI::App&) {}

}  // namespace dt2
