// The command line. Each command is a function in commands/ that takes a struct of options.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "dt2/commands/ablate.hpp"
#include "dt2/commands/demo.hpp"
#include "dt2/commands/eval.hpp"
#include "dt2/commands/predict.hpp"
#include "dt2/commands/stats.hpp"
#include "dt2/commands/train.hpp"

namespace dt2 {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

/// Adds a command that calls `run` with the options that this returns, once they are parsed.
template <class Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, const std::string& name, const std::string& description,
                                           const std::string& example, void (*run)(const Options&, std::ostream&)) {
  auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, description);
  command->footer("Example: dt2 " + name + " " + example)->callback([options, run] { run(*options, std::cout); });
  return {*command, *options};
}

/// An option that takes one of a few words, each standing for a value.
template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& target,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& description) {
  std::vector<std::string> words;
  std::string usual;
  for (const auto& [word, value] : choices) {
    words.push_back(word);
    if (value == target) usual = word;
  }
  const auto set = [&target, choices](const std::string& given) {
    target = std::ranges::find(choices, given, &std::pair<std::string, T>::first)->second;
  };
  return command.add_option_function<std::string>(name, set, description)
      ->check(CLI::IsMember(words))
      ->default_str(usual);
}

void add_data(CLI::App& command, data_location& data, const std::string& name = "DATA") {
  command.add_option(name, data.path, "A folder or a file: scene files or Stanford VRD")->required();
  command.add_option("--images", data.images, "The folder of the images, if they are not with the data");
}

void add_stats(CLI::App& app) {
  auto [command, options] = add_command(
      app, "stats", "Show a data set's size, its long tails and what is wrong with it", "data/vrd", run_stats);
  add_data(command, options.data);
  command.add_flag("--json", options.json, "Print JSON");
}

void add_eval(CLI::App& app) {
  using lt::scene::protocol;
  auto [command, options] =
      add_command(app, "eval", "Score predictions against a data set", "data/vrd predictions.jsonl", run_eval);
  add_data(command, options.data);
  command.add_option("PREDICTIONS", options.predictions, "A scene file")->required();
  command.add_option("--split", options.split, "The split to score: by default test, or the only one");
  add_choice(command, "--protocol", options.protocol, {{"standard", protocol::standard}, {"sgb", protocol::sgb}},
             "An image without a predicted relation scores 0 under standard, and is left out under sgb");
  command.add_flag("--per-class", options.per_class, "Add each predicate's recalls, and each entity label's accuracy");
  CLI::Option* bootstrap = command.add_option("--bootstrap", options.bootstrap.resamples,
                                              "Add 95% intervals over images, from this many resamples; 1000 will do");
  bootstrap->check(CLI::Range(100, 100000));
  command.add_option("--seed", options.bootstrap.seed, "Of the resamples")
      ->check(CLI::NonNegativeNumber)
      ->needs(bootstrap);
  command.add_flag("--json", options.json, "Print JSON");
}

/// Unlike CLI11's own ranges, it refuses NaN.
CLI::Validator between(double least, double most) {
  const std::string range = fmt::format("from {} to {}", least, most);
  const auto check = [=](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= least && value <= most ? "" : text + " is not " + range;
  };
  return {check, ""};
}

void add_engine(CLI::App& command, engine_options& engine) {
  add_choice(command, "--device", engine.device,
             {{"auto", device::automatic}, {"cpu", device::cpu}, {"cuda", device::cuda}},
             "auto takes a GPU if there is one");
  add_choice(command, "--precision", engine.precision,
             {{"auto", precision::automatic}, {"fp32", precision::fp32}, {"bf16", precision::bf16}},
             "Of the ResNet; auto takes bf16 where the hardware has it");
}

/// What `train` and `ablate` share.
void add_training(CLI::App& command, train_options& options) {
  recipe_choices& choices = options.choices;
  add_data(command, options.data);

  command.add_flag("--overwrite", options.overwrite, "Replace a model that is already there");
  command.add_option("--split", options.split, "The split to learn from: by default train, or the only one");
  add_choice(command, "--recipe", choices.paper, {{"default", false}, {"paper", true}},
             "paper is the published model and schedule");
  command
      .add_option("--backbone", choices.backbone,
                  "none uses labels and boxes only; by default resnet18, or the paper's resnet101")
      ->check(CLI::IsMember({"none", "tiny", "resnet18", "resnet50", "resnet101"}));
  command.add_option("--weights", choices.weights,
                     "A safetensors file, a Hugging Face name or none; by default timm/BACKBONE.a1_in1k");
  command.add_option("--features", choices.features,
                     "In place of a backbone: a .npy with a row an entity, or a folder of SPLIT.npy");
  command.add_option("--seed", choices.seed, "The same seed gives the same model")->check(between(0, 1.8e19));
  add_engine(command, options.engine);

  const auto setting = [&app = command](const std::string& name, auto& target, double least, double most,
                                        const std::string& description) {
    app.add_option(name, target, description)->check(between(least, most))->group("Settings that override the recipe");
  };
  setting("--crop-size", choices.crop_size, smallest_crop, largest_crop, "Pixels that each box is stretched to");
  setting("--epochs", choices.epochs, 1, 1e6, "Of stage 1");
  setting("--batch", choices.batch, 2, 65536, "Relations a step; crops, in the default recipe with a backbone");
  setting("--learning-rate", choices.learning_rate, 1e-12, 1e38, "Of stage 1");
  setting("--rounds", choices.rounds, 1, 1e6, "Of stage 2");
  setting("--alpha", choices.alpha, 0, 1e6, "Weight of distillation");
  setting("--beta", choices.beta, 0, 1e6, "Weight of the teacher's loss");
  setting("--temperature", choices.temperature, 1e-3, 1e6, "Of distillation");
  setting("--balance", choices.balance, 0, 1, "What the model predicts with, unless asked for another");
  add_choice(command, "--kl", choices.reverse_kl, {{"forward", false}, {"reverse", true}},
             "forward is KL(teacher || student)")
      ->group("Settings that override the recipe");
}

void add_train(CLI::App& app) {
  auto [command, options] =
      add_command(app, "train", "Train DT2-ACBS", "data/vrd --out runs/vrd --backbone none", run_train);
  command.add_option("--out", options.out, "The run's folder, for model.safetensors")->required();
  add_choice(command, "--sampling", options.choices.sampling, sampling_names(), "The schemes of the paper's Table 3");
  add_training(command, options);
}

void add_task(CLI::App& command, std::optional<task>& target, fs::path& detections, const std::string& usual) {
  add_choice(command, "--task", target, {{"predcls", task::predcls}, {"sgcls", task::sgcls}, {"sgdet", task::sgdet}},
             "By default sgdet with --detections, sgcls if " + usual + ", and otherwise predcls");
  command.add_option("--detections", detections, "A scene file of a detector's boxes, labels and scores");
}

void add_ablate(CLI::App& app) {
  auto [command, options] =
      add_command(app, "ablate", "Compare the five sampling schemes over several seeds, on the test split",
                  "data/vrd --out runs/ablation --backbone none --recipe paper", run_ablate);
  command.add_option("--out", options.training.out, "A folder for each run's model and predictions")->required();
  command.add_option("--seeds", options.seeds, "How many, counting up from --seed")
      ->check(between(1, 1000))
      ->capture_default_str();
  add_task(command, options.task, options.detections, "the model can classify");
  command.add_flag("--json", options.json, "Print JSON, with each seed's figures");
  add_training(command, options.training);
}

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

void add_demo(CLI::App& app) {
  auto [command, options] = add_command(
      app, "demo", "Train on drawn scenes, and print mean recall before and after ACBS", "--out demo", run_demo);
  command.add_option("--out", options.out, "A new folder that keeps the data, the model and the predictions");
  command.add_option("--seed", options.seed, "Of the scenes and the training")->check(between(0, 1.8e19));
  add_engine(command, options.engine);
}

int report(const std::exception& error, int status) {
  std::cerr << "dt2: " << error.what() << '\n';
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Trains, runs and scores scene-graph models on long-tailed data.", "dt2");
  app.set_version_flag("--version", "dt2 " DT2_VERSION);
  app.require_subcommand(0, 1);
  add_demo(app);
  add_stats(app);
  add_train(app);
  add_predict(app);
  add_eval(app);
  add_ablate(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    lt::fail<input_error>(error.what(), "; see dt2 ", commands.empty() ? "" : commands[0]->get_name() + " ", "--help");
  }
  lt::require<lt::error>(std::cout.flush().good(), "cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace dt2

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit is then a failed write, which is cleaned up.
  try {
    return dt2::run(argc, argv);
  } catch (const dt2::input_error& error) {
    return dt2::report(error, dt2::exit_bad_input);
  } catch (const lt::value_error& error) {
    return dt2::report(error, dt2::exit_bad_input);
  } catch (const lt::shape_error& error) {
    return dt2::report(error, dt2::exit_bad_input);
  } catch (const std::exception& error) {
    return dt2::report(error, dt2::exit_failure);
  }
}
