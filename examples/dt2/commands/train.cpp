#include "dt2/commands/train.hpp"

#include <ostream>

#include "dt2/model/trainer.hpp"

namespace dt2 {

fs::path free_model_path(const fs::path& run, bool overwrite) {
  fs::path path = run / "model.safetensors";
  if (fs::exists(path) && !overwrite) {
    reject(path.string(), "a trained model is already there; choose another --out, or add --overwrite");
  }
  return path;
}

void run_train(const train_options& options, std::ostream& out) {
  const fs::path path = free_model_path(options.out, options.overwrite);
  trainer runs(load_dataset(options.data), options.split, options.choices, options.engine);
  {
    const output_file writable(path);
  }  // Finds out now, rather than after the training.
  save_model(path, runs.train(options.choices.sampling, options.choices.seed));
  out << path.string() << '\n';
}

}  // namespace dt2
