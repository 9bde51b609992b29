#include "dt2/model/run_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "dt2/io/digest.hpp"
#include "dt2/io/error.hpp"
#include "dt2/io/progress.hpp"

namespace dt2 {
namespace {

constexpr std::string_view run_model_name = "model.safetensors";
constexpr std::string_view run_checkpoint_name = "checkpoint.safetensors";
constexpr std::string_view run_record_name = "dt2-run.txt";
constexpr std::string_view run_lock_name = ".dt2-lock";

constexpr double usual_checkpoint_seconds = 60;
constexpr double most_checkpoint_share = 0.01;

run_identity read_run_record(const fs::path& path) {
  run_identity record;
  if (!fs::is_regular_file(path)) return record;
  line_reader lines(path);
  while (auto line = lines.next()) {
    if (line->ends_with('\r')) line->remove_suffix(1);
    if (const auto colon = line->find(": "); colon != std::string_view::npos) {
      record.emplace(line->substr(0, colon), line->substr(colon + 2));
    }
  }
  return record;
}

}  // namespace

void require_no_run(const fs::path& folder, std::string_view unfinished_advice) {
  if (fs::exists(folder / run_checkpoint_name)) {
    reject(folder.string(), "an unfinished run is there; ", unfinished_advice,
           "choose another --out, or add --overwrite");
  }
  if (fs::exists(folder / run_model_name)) {
    reject((folder / run_model_name).string(),
           "a trained model is already there; choose another --out, or add --overwrite");
  }
}

run_folder::claim::claim(const fs::path& folder) : folder_(fs::current_path() / folder), existing_(folder_) {
  std::error_code failure;
  while (existing_.has_relative_path() && !fs::exists(existing_, failure)) existing_ = existing_.parent_path();
  fs::create_directories(folder_, failure);
  if (failure) reject(folder.string(), "cannot write a run there: ", failure.message());
  lock_ = open_locked(folder / run_lock_name);
  if (!lock_) reject(folder.string(), "another dt2 is training into this folder");
  remove_abandoned_files(folder_);
}

run_folder::claim::~claim() {
  unlink((folder_ / run_lock_name).c_str());
  for (fs::path made = folder_; made != existing_; made = made.parent_path()) rmdir(made.c_str());
}

run_folder::run_folder(fs::path folder, run_options options, const process_group& group)
    : folder_(std::move(folder)), options_(options), group_(&group) {
  if (group.leads()) {
    claim_.emplace(folder_);
    if (!options.resume && !options.overwrite) require_no_run(folder_, "add --resume to continue it, ");
  }
  group.wait();
}

fs::path run_folder::model_path() const { return folder_ / run_model_name; }
fs::path run_folder::checkpoint_path() const { return folder_ / run_checkpoint_name; }
std::string run_folder::model_digest() const {
  return content_entry(content_digest(mapped_bytes(model_path()).view()));
}

void run_folder::require_resumable() const {
  run_identity then = read_checkpoint_identity(checkpoint_path());
  const auto hardware = then.extract("hardware");
  if (const std::string other = differences(then, identity_); !other.empty()) {
    reject(checkpoint_path().string(), "this run differs in ", other,
           "; go back to what began it, or start again with --overwrite and without --resume");
  }
  if (hardware && hardware.mapped() != hardware_) {
    warn(fmt::format("the run began on {}, and continues on {}: rounding may give another model than an unbroken run's",
                     printable(hardware.mapped()), hardware_));
  }
}

bool run_folder::is_finished() const {
  if (!fs::exists(model_path())) return false;
  run_identity then = read_run_record(folder_ / run_record_name);
  const auto digest = then.extract("model");
  const bool recorded = digest && digest.mapped() == model_digest();
  const std::string other = differences(then, identity_);
  if (recorded && other.empty()) return true;
  if (options_.overwrite) return false;
  reject(model_path().string(), "a trained model is already there, ",
         recorded ? "and its run differs in " + other : fmt::format("and no {} says how it was made", run_record_name),
         "; choose another --out, or add --overwrite");
}

std::optional<run_state> run_folder::begin(run_identity identity, std::string hardware) {
  identity_ = std::move(identity);
  hardware_ = std::move(hardware);
  std::string start = "afresh";
  if (group_->leads()) {
    if (!options_.resume) {
      fs::remove(checkpoint_path());
    } else if (fs::exists(checkpoint_path())) {
      require_resumable();
      start = "resumed";
    } else if (is_finished()) {
      start = "finished";
    }
  }
  start = group_->gather(start).front();
  if (start == "finished") return std::nullopt;
  run_state state;
  if (start == "resumed") {
    state = read_checkpoint(checkpoint_path());
    std::cerr << fmt::format("Resuming from {}\n", checkpoint_path().string());
    group_->wait();  // The leader may now replace the file.
  }
  saved_ = clock::now();
  return state;
}

bool run_folder::due() const {
  const double usual = std::max(usual_checkpoint_seconds, saving_.count() / most_checkpoint_share);
  return clock::now() - saved_ >= std::chrono::duration<double>(options_.checkpoint_every.value_or(usual));
}

void run_folder::save(const run_state& state) {
  const auto start = clock::now();
  if (group_->leads()) {
    run_identity identity = identity_;
    identity["hardware"] = hardware_;
    write_checkpoint(checkpoint_path(), identity, state);
  }
  saved_ = clock::now();
  saving_ = saved_ - start;
}

void run_folder::finish() const {
  std::string record = fmt::format("model: {}\n", model_digest());
  for (const auto& [name, value] : identity_) record += fmt::format("{}: {}\n", name, value);
  write_file(folder_ / run_record_name, record);
  fs::remove(checkpoint_path());
}

}  // namespace dt2
