#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "lt/core/error.hpp"

namespace lt::test {

inline std::string response(const std::string& status, const std::string& body, const std::string& headers = "") {
  return "HTTP/1.1 " + status + "\r\nConnection: close\r\n" + headers + "\r\n" + body;
}

/// Answers successive requests on a loopback port with the given bytes.
class test_server {
 public:
  explicit test_server(std::vector<std::string> answers) : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    require<error>(
        bind(listener_, generic, size) == 0 && listen(listener_, 4) == 0 && getsockname(listener_, generic, &size) == 0,
        "cannot listen on a loopback port");
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this, answers = std::move(answers)] { serve(answers); });
  }
  test_server(const test_server&) = delete;
  test_server& operator=(const test_server&) = delete;
  ~test_server() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  const std::string& url() const { return url_; }

  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void serve(const std::vector<std::string>& answers) {
    std::size_t served = 0;
    for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client), ++served) {
      std::string request;
      for (char c = 0; !request.ends_with("\r\n\r\n") && read(client, &c, 1) == 1;) request += c;
      const std::scoped_lock lock(mutex_);
      requests_.push_back(request);
      if (served < answers.size()) send(client, answers[served].data(), answers[served].size(), MSG_NOSIGNAL);
    }
  }

  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace lt::test
