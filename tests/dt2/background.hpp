#pragma once

#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support.hpp"

namespace lt::test {

/// A `dt2 train --out run` that cannot finish, so that a test may take its time: its last file is a pipe that nobody
/// reads. `before` precedes the program's name, and standard error goes to .held.
class held_run {
 public:
  held_run(const fs::path& folder, const std::string& arguments, const std::string& before = "") : folder_(folder) {
    fs::create_directories(folder / "run");
    BOOST_REQUIRE(mkfifo((folder / "run/dt2-run.txt").c_str(), 0600) == 0);
    std::string command =
        "cd '" + folder.string() + "' && exec " + before + " '" DT2_PROGRAM "' " + arguments + " >.held 2>&1";
    std::string shell = "/bin/sh";
    std::string option = "-c";
    char* const words[] = {shell.data(), option.data(), command.data(), nullptr};
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);  // A test that runs in the background ignores SIGINT.
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int failure = posix_spawn(&pid_, words[0], nullptr, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    BOOST_REQUIRE(failure == 0);
  }
  held_run(const held_run&) = delete;
  held_run& operator=(const held_run&) = delete;
  ~held_run() {
    if (pid_ != 0) end(SIGTERM);
  }

  void wait_for_checkpoint() {
    while (!fs::exists(folder_ / "run/checkpoint.safetensors")) {
      if (waitpid(pid_, nullptr, WNOHANG) != 0) {
        pid_ = 0;
        BOOST_FAIL("the run has ended: " << dt2::read_file(folder_ / ".held"));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  /// Sends a signal, or none for 0, and waits. The status is a shell's: 128 plus the signal that ended the run.
  outcome end(int signal) noexcept {
    kill(pid_, signal);
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    fs::remove(folder_ / "run/dt2-run.txt");
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), "", dt2::read_file(folder_ / ".held")};
  }

 private:
  fs::path folder_;
  pid_t pid_ = 0;
};

}  // namespace lt::test
