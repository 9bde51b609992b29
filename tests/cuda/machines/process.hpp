#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <csignal>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>

#include "lt/core/error.hpp"

namespace lt::test {

/// Runs a function in a copy of this process, since the backend starts only once in each.
class child_process {
 public:
  explicit child_process(const std::function<std::string()>& body) {
    int ends[2] = {};
    require<error>(pipe(ends) == 0, "cannot make a pipe");
    id_ = fork();
    if (id_ == 0) {
      for (const int crash : {SIGSEGV, SIGABRT, SIGBUS, SIGFPE}) std::signal(crash, SIG_DFL);
      dprintf(ends[1], "%s", result_or_error(body).c_str());
      _exit(0);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  /// Waits for what the function returns, or for "threw " and its message.
  std::string result() const {
    std::string text;
    for (char next = 0; read(output_, &next, 1) == 1;) text += next;
    close(output_);
    int status = 0;
    waitpid(id_, &status, 0);
    return status == 0 ? text : "crashed";
  }

 private:
  static std::string result_or_error(const std::function<std::string()>& body) {
    try {
      return body();
    } catch (const std::exception& failure) {
      return std::string("threw ") + failure.what();
    }
  }

  pid_t id_ = 0;
  int output_ = 0;
};

inline std::string in_new_process(const std::function<std::string()>& body) { return child_process(body).result(); }

}  // namespace lt::test
