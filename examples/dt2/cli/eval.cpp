#include "dt2/commands/eval.hpp"
#include "dt2/cli/cli.hpp"

namespace dt2 {

void add_eval(CLI::App& app) {
  using lt::scene::protocol;
  auto [command, options] = add_command(app, "eval", "Score predictions against a data set",
                                        "data/vrd predictions.jsonl\n"
                                        "data/vrd predictions.jsonl --per-class --bootstrap 1000 --json\n"
                                        "data/vrd predictions.jsonl --report test.html --run runs/vrd",
                                        run_eval);
  add_data(command, options.data);
  command.add_option("PREDICTIONS", options.predictions, "A scene file")->required();
  command.add_option("--split", options.split, "The split to score: by default test, or the only one");
  add_choice(command, "--protocol", options.protocol, {{"standard", protocol::standard}, {"sgb", protocol::sgb}},
             "An image without a predicted relation scores 0 under standard, and is left out under sgb");
  command.add_flag("--per-class", options.per_class, "Add each predicate's recalls, and each entity label's accuracy");
  CLI::Option* bootstrap = command.add_option("--bootstrap", options.bootstrap.resamples,
                                              "Add 95% intervals over images, from this many resamples; 1000 will do");
  bootstrap->check(between(100, 100000));
  command.add_option("--seed", options.bootstrap.seed, "Of the resamples")->check(between(0, 1.8e19))->needs(bootstrap);
  command.add_flag("--json", options.json, "Print JSON");
  CLI::Option* report = command.add_option("--report", options.report.file,
                                           "Also write an HTML report, which embeds a few of the images");
  CLI::Option* run = command.add_option(
      "--run", options.report.run, "The run that predicted: adds its training curves and each balance to the report");
  run->needs(report);
  command.add_option("--features", options.report.features, "As in that run's training")->needs(run);
  add_engine(command, options.report.engine);
}

}  // namespace dt2
