// The command line. Each command is a function in commands/ that takes a struct of options.

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "dt2/commands/eval.hpp"
#include "dt2/commands/stats.hpp"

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

void add_data(CLI::App& command, data_location& data) {
  command.add_option("DATA", data.path, "A folder or a file: scene files or Stanford VRD")->required();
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
  command.add_flag("--per-class", options.per_class, "Add each predicate's recall");
  command.add_flag("--json", options.json, "Print JSON");
}

int report(const std::exception& error, int status) {
  std::cerr << "dt2: " << error.what() << '\n';
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Trains, runs and scores scene-graph models on long-tailed data.", "dt2");
  app.set_version_flag("--version", "dt2 " DT2_VERSION);
  app.require_subcommand(0, 1);
  add_stats(app);
  add_eval(app);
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
