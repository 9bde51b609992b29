#include "dt2/commands/predict.hpp"
#include "dt2/cli/cli.hpp"

namespace dt2 {

void add_predict(CLI::App& app) {
  auto [command, options] = add_command(app, "predict", "Write the scene graphs that a trained model finds",
                                        "runs/vrd data/vrd --out predictions.jsonl", run_predict);
  command.add_option("RUN", options.run, "A run's folder, or its model.safetensors")->required();
  add_data(command, options.input, "INPUT");
  command.add_option("--out", options.out, "The scene file to write")->required();
  add_task(command, options.task, options.detections, "the input has no labels");
  command.add_option("--split", options.split, "By default test, or the only one");
  command.add_option("--balance", options.balance, "From 0 for stage 1's classifiers to 1 for the rebalanced ones")
      ->check(between(0, 1));
  command.add_option("--features", options.features,
                     "As in training; with --detections, a row for each of their boxes");
  add_choice(command, "--pairs", options.annotated_pairs, {{"all", false}, {"annotated", true}},
             "annotated scores only the pairs that have a relation in the input");
  command.add_option("--top", options.ranking.top, "Triplets an image, both with and without the graph constraint")
      ->check(between(1, 1e9))
      ->capture_default_str();
  command.add_option("--min-score", options.ranking.min_score, "Leave out triplets under this")->check(between(0, 1e9));
  add_engine(command, options.engine);
}

}  // namespace dt2
