#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <mutex>
#include <thread>

#include "dt2/io/hub.hpp"
#include "dt2/io/safetensors.hpp"
#include "support.hpp"

namespace lt::test::weights_suite {

template <class T>
std::string raw(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

std::string tensor_bytes(const std::string& header, const std::string& data) {
  return raw<std::uint64_t>({header.size()}) + header + data;
}

const std::string small_model = tensor_bytes(
    R"({"__metadata__":{"k":"v"},"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}       )", raw({1.5F, -2.0F}));

std::string response(const std::string& status, const std::string& body, const std::string& headers = "") {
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

BOOST_FIXTURE_TEST_SUITE(weights, scratch)

BOOST_AUTO_TEST_CASE(the_written_bytes_follow_the_format) {
  dt2::write_safetensors(folder / "m", {{"w", {{1, 2}, {1.5, -2}}}}, {{"k", "v"}});
  BOOST_TEST(dt2::read_file(folder / "m") == small_model);
  BOOST_CHECK_THROW(dt2::write_safetensors(folder / "m", {{"w", {{3}, {1, 2}}}}), shape_error);
  BOOST_TEST(dt2::read_file(folder / "m") == small_model);
}

BOOST_AUTO_TEST_CASE(scalars_empty_tensors_and_odd_names_survive) {
  const nn::state_dict tensors = {{"a\"b", {{}, {7}}}, {"empty", {{0, 3}, {}}}, {"层", {{2, 1}, {1, 2}}}};
  const dt2::string_map metadata = {{"names", dt2::to_json_list(std::vector<std::string>{"\"", "\n"})}};
  dt2::write_safetensors(folder / "m", tensors, metadata);
  const dt2::tensor_file back = dt2::read_safetensors(folder / "m");
  BOOST_TEST((back.metadata == metadata));
  BOOST_TEST(back.tensors.size() == 3);
  for (const auto& [name, tensor] : tensors) {
    BOOST_TEST(back.tensors.at(name).shape == tensor.shape);
    BOOST_TEST(back.tensors.at(name).values == tensor.values);
  }
}

BOOST_AUTO_TEST_CASE(other_types_become_float) {
  const std::string header = R"({"i":{"dtype":"I64","shape":[],"data_offsets":[22,30]},
      "h":{"dtype":"F16","shape":[5],"data_offsets":[0,10]}, "b":{"dtype":"BF16","shape":[2],"data_offsets":[10,14]},
      "d":{"dtype":"F64","shape":[1],"data_offsets":[14,22]}})";
  const std::string data = raw<std::uint16_t>({0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00, 0x3FC0, 0xC000}) + raw({0.1}) +
                           raw<std::int64_t>({-5});
  const nn::state_dict tensors = dt2::read_safetensors(put("m", tensor_bytes(header, data))).tensors;
  BOOST_TEST(tensors.at("h").values == (std::vector<float>{1, -2.5, 0x1p-24, 65504, -HUGE_VALF}));
  BOOST_TEST(tensors.at("b").values == (std::vector<float>{1.5, -2}));
  BOOST_TEST(tensors.at("d").values == std::vector{0.1F});
  BOOST_TEST(tensors.at("i").values == std::vector{-5.0F});
}

BOOST_AUTO_TEST_CASE(bad_headers_are_refused) {
  const auto fault = [&](const std::string& bytes) { return refusal([&] { dt2::read_safetensors(put("m", bytes)); }); };
  const std::string first = R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)";
  for (const auto& [second, cause] :
       {std::pair{R"("b":{"dtype":"F32","shape":[2],"data_offsets":[4,8]}})", "do not fit"},
        {R"("b":{"dtype":"F32","shape":[-1,-1],"data_offsets":[4,8]}})", "do not fit"},
        {R"("b":{"dtype":"F32","shape":[4611686018427387905],"data_offsets":[4,8]}})", "do not fit"},
        {R"("b":{"dtype":"F32","shape":[1],"data_offsets":[-4,0]}})", "do not fit"},
        {R"("b":{"dtype":"F32","shape":[1],"data_offsets":[4]}})", "do not fit"},
        {R"("b":{"dtype":"F32","shape":[1],"data_offsets":[2,6]}})", "starts at byte 2"},
        {R"("b":{"dtype":"F32","shape":[9],"data_offsets":[4,40]}})", "cut short"},
        {R"("b":{"dtype":"F16","shape":[1],"data_offsets":[4,6]}})", "take 6 bytes, and it has 8"},
        {R"("b":{"dtype":"U8","shape":[4],"data_offsets":[4,8]}})", R"(tensor "b": dtype "U8")"},
        {R"("a":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})", "listed twice"},
        {R"("__metadata__":{"k":1}})", "must be text"}}) {
    BOOST_TEST(contains(fault(tensor_bytes(first + second, raw({1.0F, 2.0F}))), cause));
  }
  BOOST_TEST(contains(fault("<!doctype html>"), "not a safetensors file"));
  BOOST_TEST(contains(fault("PK\3\4 and so on"), "PyTorch archive"));
  for (std::size_t size = 0; size < small_model.size(); ++size) {
    BOOST_TEST(contains(fault(small_model.substr(0, size)), "short"));
  }
  for (int seed = 0; seed < 500; ++seed) BOOST_CHECK_NO_THROW(fault(damaged(small_model, seed)));
}

BOOST_AUTO_TEST_CASE(a_model_is_downloaded_once) {
  test_server files({response("200 OK", small_model), response("200 OK", small_model)});
  const std::string redirect = response("302 Found", "moved", "Location: " + files.url() + "/blob\r\n");
  test_server hub({redirect, redirect});
  dt2::hub_options options{.endpoint = hub.url() + "/", .token = "made-up", .cache = folder};
  const fs::path path = dt2::fetch_weights("owner/net.a1", options);
  BOOST_TEST(dt2::read_file(path) == small_model);
  BOOST_TEST(contains(hub.requests().at(0), "GET /owner/net.a1/resolve/main/model.safetensors "));
  BOOST_TEST(contains(hub.requests().at(0), "Authorization: Bearer made-up"));
  BOOST_TEST(!contains(files.requests().at(0), "made-up"));

  BOOST_TEST(dt2::fetch_weights("owner/net.a1", options) == path);
  BOOST_TEST(dt2::fetch_weights(path, options) == path);
  BOOST_TEST(dt2::fetch_weights(path.parent_path(), options) == path);
  BOOST_TEST(hub.requests().size() == 1);
  fs::resize_file(path, 20);
  BOOST_TEST(dt2::read_file(dt2::fetch_weights("owner/net.a1", options)) == small_model);

  options.offline = true;
  BOOST_TEST(dt2::fetch_weights("owner/net.a1", options) == path);
  BOOST_TEST(contains(refusal([&] { dt2::fetch_weights("owner/other", options); }), "HF_HUB_OFFLINE"));
  options.offline = false;
  for (const char* name : {"resnet", "runs/model.safetensors", "../none", "a/b/c", "a/b?c"}) {
    BOOST_TEST(contains(refusal([&] { dt2::fetch_weights(name, options); }), "neither a file nor a model name"));
  }
  BOOST_TEST(hub.requests().size() == 2);
}

BOOST_AUTO_TEST_CASE(a_broken_download_leaves_nothing) {
  const std::string half = small_model.substr(0, small_model.size() - 4);
  for (const auto& [answer, cause] : {std::pair{response("200 OK", half, "Content-Length: 999\r\n"), "cannot download"},
                                      {response("200 OK", half), "cut short"},
                                      {response("200 OK", "<html>Sign in</html>"), "not a safetensors file"},
                                      {response("503 Busy", small_model), "503"},
                                      {response("404 Not Found", ""), "no such model"}}) {
    const test_server hub({answer});
    const auto fetch = [&] { dt2::fetch_weights("owner/net", {.endpoint = hub.url(), .cache = folder}); };
    BOOST_TEST(contains(refusal<error>(fetch), cause));
    for (const auto& entry : fs::recursive_directory_iterator(folder)) BOOST_TEST(entry.is_directory());
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::weights_suite
