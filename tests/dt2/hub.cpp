#include "dt2/io/hub.hpp"

#include "dt2/io/safetensors.hpp"
#include "dt2/signals/onnx.hpp"
#include "support.hpp"
#include "test_server.hpp"

namespace lt::test::hub_suite {

struct with_model : scratch {
  std::string small_model;

  with_model() {
    dt2::write_safetensors(folder / "m", {{"w", {{1, 2}, {1.5, -2}}}});
    small_model = dt2::read_file(folder / "m");
    fs::remove(folder / "m");
  }
};

// Of "abc": from `git hash-object` in a SHA-1 and a SHA-256 repository, and from `sha256sum`.
const std::string blob_sha1 = "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f";
const std::string blob_sha256 = "c1cf6e465077930e88dc5136641d402f72a229ddd996f627d60e9639eaba35a6";
const std::string lfs_sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

const std::string not_found = response("404 Not Found", "");

BOOST_FIXTURE_TEST_SUITE(hub_files, with_model)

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

BOOST_AUTO_TEST_CASE(a_file_must_have_the_hash_that_the_hub_gives) {
  for (const std::string& tag : {'"' + blob_sha1 + '"', "W/\"" + blob_sha256 + '"', '"' + lfs_sha256 + '"'}) {
    const std::string header = "etag: " + tag + "\r\n";
    const test_server hub({response("200 OK", "abd", header), response("200 OK", "abc", header)});
    const auto fetch = [&] { return dt2::fetch_model_file("a/b", {"x"}, {.endpoint = hub.url(), .cache = folder}); };
    BOOST_TEST(contains(refusal<error>(fetch), "does not have the hub's hash"));
    BOOST_TEST(dt2::read_file(fetch()) == "abc");
    put("hub/a/b/x", "abd");  // Damage of the same length, which sends the next round to the hub again.
  }
}

BOOST_AUTO_TEST_CASE(after_a_redirect_only_the_hubs_own_hash_counts) {
  const std::string other_tag = "ETag: \"" + std::string(64, '0') + "\"\r\n";
  const test_server storage({response("200 OK", "abd", other_tag), response("200 OK", "abc", other_tag),
                             response("200 OK", "abc", other_tag)});
  const std::string location = "Location: " + storage.url() + "/blob\r\n";
  const std::string linked = response("302 Found", "", location + "X-Linked-Etag: \"" + lfs_sha256 + "\"\r\n");
  const test_server hub({response("307 Renamed", "", "Location: /a/c/resolve/main/x\r\n"), linked, linked,
                         response("302 Found", "", location)});
  const auto fetch = [&](const char* file) {
    return dt2::read_file(dt2::fetch_model_file("a/b", {file}, {.endpoint = hub.url(), .cache = folder}));
  };
  BOOST_TEST(contains(refusal<error>([&] { fetch("x"); }), lfs_sha256));
  BOOST_TEST(fetch("x") == "abc");
  BOOST_TEST(fetch("y") == "abc");
}

BOOST_AUTO_TEST_CASE(without_a_hash_a_file_must_be_well_formed) {
  for (const auto& [file, body] : {std::pair{"config.json", R"({"a": [1, )"},
                                   {"config.json", "<html>Sign in</html>"},
                                   {"model.onnx", "<html>Sign in</html>"},
                                   {"model.onnx", "\x08\x07\x3A\x05four"},
                                   {"model.onnx", ""}}) {
    const test_server hub({response("200 OK", body)});
    const auto fetch = [&] { dt2::fetch_model_file("a/b", {file}, {.endpoint = hub.url(), .cache = folder}); };
    BOOST_TEST(contains(refusal<error>(fetch), "discarded the download"));
    BOOST_TEST(fs::is_empty(folder / "hub/a/b"));
  }
}

BOOST_AUTO_TEST_CASE(a_graph_comes_with_the_weights_that_it_keeps_apart) {
  const std::string graph = "\x3A\x10\x0A\x08location\x12\x04rest";
  test_server hub({not_found, response("200 OK", graph), response("200 OK", "weights")});
  const dt2::hub_options options{.endpoint = hub.url(), .cache = folder};
  const dt2::onnx::graph_file first = dt2::onnx::fetch_graph("a/b", {"model.onnx"}, options);
  BOOST_TEST(dt2::onnx::fetch_graph("a/b", {"model.onnx"}, options).digest == first.digest);
  BOOST_TEST_REQUIRE(hub.requests().size() == 3);
  BOOST_TEST(contains(hub.requests()[0], "GET /a/b/resolve/main/onnx/model.onnx "));
  BOOST_TEST(contains(hub.requests()[2], "GET /a/b/resolve/main/rest "));

  BOOST_TEST(dt2::onnx::fetch_graph(first.path).digest == first.digest);
  put("hub/a/b/rest", "changed");
  BOOST_TEST(dt2::onnx::fetch_graph(first.path).digest != first.digest);
  const fs::path stray = put("stray.onnx", "\x3A\x10\x0A\x08location\x12\x04../x");
  BOOST_TEST(contains(refusal([&] { dt2::onnx::fetch_graph(stray); }), "outside its folder"));
}

BOOST_AUTO_TEST_CASE(a_folder_or_one_of_its_files_stands_for_a_model) {
  const fs::path config = put("net/config.json", "{}");
  for (const fs::path& model : {folder / "net", put("net/onnx/small.onnx", ""), put("net/small.onnx", "")}) {
    BOOST_TEST(dt2::fetch_model_file(model, {"none.json", "config.json"}) == config);
    BOOST_TEST(contains(refusal([&] { dt2::fetch_model_file(model, {"a", "b"}); }), "net: has no a or b"));
  }
  const fs::path nearer = put("net/onnx/config.json", "{}");
  BOOST_TEST(dt2::fetch_model_file(folder / "net/onnx/small.onnx", {"config.json"}) == nearer);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::hub_suite
