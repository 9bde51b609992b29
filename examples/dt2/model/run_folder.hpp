#pragma once

#include <chrono>
#include <optional>

#include "dt2/engine/process_group.hpp"
#include "dt2/model/checkpoint.hpp"

namespace dt2 {

/// Where a trainer's progress goes. This base class keeps nothing.
class run_keeper {
 public:
  virtual ~run_keeper() = default;

  virtual bool keeps() const { return false; }

  /// A folder for what is too large for memory, or an empty path.
  virtual fs::path spill_folder() const { return {}; }

  /// Whether it is time for a checkpoint within a stage.
  virtual bool due() const { return false; }
  virtual void save(const run_state& /*state*/) {}
};

struct run_options {
  bool resume = false;
  bool overwrite = false;
  /// Seconds between checkpoints. By default a minute, or more if writing them would take over 1% of the time.
  std::optional<double> checkpoint_every;
};

/// @throws input_error if `folder` holds a run, finished or not.
void require_no_run(const fs::path& folder, std::string_view unfinished_advice = {});

/// The folder of one `dt2 train`, which no other can use meanwhile. Every process of a group makes the same calls, and
/// the leader writes.
class run_folder final : public run_keeper {
 public:
  /// @throws input_error if the folder is in use, cannot be written, or holds a run that the options do not claim.
  run_folder(fs::path folder, run_options options, const process_group& group = one_process);

  fs::path model_path() const;
  fs::path checkpoint_path() const;

  /// Where to start, or nothing if the run is finished. `hardware` may differ from the checkpoint's, with a warning.
  /// @throws input_error, naming what differs, if the run to resume has another identity.
  std::optional<run_state> begin(run_identity identity, std::string hardware);

  bool keeps() const override { return true; }
  fs::path spill_folder() const override { return folder_; }
  bool due() const override;
  void save(const run_state& state) override;

  /// Once the model is in place: records what made it, and removes the checkpoint.
  void finish() const;

 private:
  using clock = std::chrono::steady_clock;

  /// Makes and locks a folder. At its end, the folders that it made go again if they are empty.
  class claim {
   public:
    explicit claim(const fs::path& folder);
    claim(const claim&) = delete;
    claim& operator=(const claim&) = delete;
    ~claim();

   private:
    fs::path folder_, existing_;
    file_handle lock_;
  };

  void require_resumable() const;
  bool is_finished() const;
  std::string model_digest() const;

  fs::path folder_;
  run_options options_;
  const process_group* group_;
  std::optional<claim> claim_;
  run_identity identity_;
  std::string hardware_;
  clock::time_point saved_ = clock::now();
  std::chrono::duration<double> saving_{0};
};

}  // namespace dt2
