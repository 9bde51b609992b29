#include "dt2/commands/train.hpp"

#include <csignal>
#include <iostream>

#include "dt2/model/first_stage.hpp"
#include "dt2/model/trainer.hpp"
#include "dt2/report/run_report.hpp"

namespace dt2 {
namespace {

loss_curves curves_of(const run_state& state) {
  const auto doubles = [](const std::vector<float>& losses) {
    return std::vector<double>(losses.begin(), losses.end());
  };
  return {doubles(state.first.losses), doubles(state.p_losses), doubles(state.e_losses)};
}

/// Returns the model's path.
fs::path train_into_folder(const train_options& options) {
  const process_group& group = *options.engine.group;
  run_folder folder(options.out, {options.resume, options.overwrite, options.checkpoint_every}, group);
  const dataset data = load_dataset(options.data);
  trainer runs(data, options.split, options.choices, options.engine);
  if (std::error_code absent; fs::equivalent(runs.weights_path(), folder.model_path(), absent)) {
    reject(folder.model_path().string(), "the model would overwrite the weights that it starts from");
  }
  auto state = folder.begin(group.leads() ? runs.identity() : run_identity(), runs.hardware());
  if (!state) {
    std::cerr << "The run is finished: there is nothing to resume\n";
    return folder.model_path();
  }
  const model trained = runs.train(*state, folder);
  if (group.leads()) {
    save_model(folder.model_path(), trained);
    write_run_report(options.out, trained, data, options.split, options.choices.features, runs.device(),
                     curves_of(*state));
    folder.finish();
  }
  return folder.model_path();
}

}  // namespace

fs::path free_model_path(const fs::path& run, bool overwrite) {
  if (!overwrite) require_no_run(run);
  return run / "model.safetensors";
}

void run_train(const train_options& options, std::ostream& out) {
  try {
    out << train_into_folder(options).string() << '\n';
  } catch (const interrupted& stop) {
    std::cerr << "dt2: " << stop.what() << '\n';
    options.engine.group->wait();  // The first process to end takes the others with it.
    std::raise(stop.signal);       // A shell stops its script only for a child that the signal has ended.
    throw;
  }
}

}  // namespace dt2
