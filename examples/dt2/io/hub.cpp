#include "dt2/io/hub.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <exception>

#include "dt2/io/error.hpp"
#include "dt2/io/progress.hpp"
#include "dt2/io/safetensors.hpp"

namespace dt2 {
namespace {

constexpr const char* weights_file = "model.safetensors";

std::string environment(const char* name, const std::string& otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

/// "owner/model". A name that ends like a weights file is a path that the user mistyped.
bool is_model_name(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_' || c == '.' || c == '/'; };
  const auto extension = fs::path(name).extension();
  return std::ranges::all_of(name, allowed) && std::ranges::count(name, '/') == 1 && !name.starts_with('.') &&
         !name.starts_with('/') && !name.ends_with('/') && name.find("/.") == std::string::npos &&
         extension != ".safetensors" && extension != ".pt" && extension != ".pth" && extension != ".bin";
}

struct download {
  CURL* curl;
  const std::string& name;
  output_file file;
  std::optional<progress> bar;
  std::exception_ptr failure;

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* self) noexcept {
    auto& d = *static_cast<download*>(self);
    try {
      if (!d.bar) {
        curl_off_t total = 0;
        curl_easy_getinfo(d.curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
        d.bar.emplace("Downloading " + d.name, total);
      }
      d.file.write({bytes, count});
      d.bar->tick(static_cast<std::int64_t>(count));
      return count;
    } catch (...) {
      d.failure = std::current_exception();
      return 0;
    }
  }
};

void download_weights(const std::string& name, const fs::path& target, const hub_options& options) {
  const std::string endpoint = options.endpoint.substr(0, options.endpoint.find_last_not_of('/') + 1);
  const std::string url = fmt::format("{}/{}/resolve/main/{}", endpoint, name, weights_file);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  lt::require<lt::error>(handle != nullptr, "libcurl does not start");
  download state{handle.get(), name, output_file(target)};
  char detail[CURL_ERROR_SIZE] = {};
  const auto set = [&](CURLoption option, auto value) {
    const CURLcode code = curl_easy_setopt(handle.get(), option, value);
    lt::require<lt::error>(code == CURLE_OK, "libcurl: ", curl_easy_strerror(code));
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_USERAGENT, "dt2");
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 120L);
  set(CURLOPT_ERRORBUFFER, detail);
  set(CURLOPT_WRITEFUNCTION, &download::receive);
  set(CURLOPT_WRITEDATA, &state);
  if (!options.ca_file.empty()) set(CURLOPT_CAINFO, options.ca_file.c_str());
  if (!options.token.empty()) {  // libcurl keeps it from any other host that the hub redirects to.
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, options.token.c_str());
  }

  const CURLcode code = curl_easy_perform(handle.get());
  state.bar.reset();
  if (state.failure) std::rethrow_exception(state.failure);
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status == 401 || status == 403 || status == 404) {
    reject(name, "is no file, and ", endpoint, " has no such model with a ", weights_file, " (HTTP ", status,
           "); a private model needs HF_TOKEN");
  }
  lt::require<lt::error>(code == CURLE_OK, "cannot download ", url, ": ",
                         *detail != '\0' ? detail : curl_easy_strerror(code),
                         "; try again, or fetch that file yourself and give its path");
  state.file.commit([&](const fs::path& whole) {
    try {
      read_safetensors_metadata(whole);
    } catch (const input_error& error) {
      const std::string_view cause = std::string_view(error.what()).substr(whole.string().size());
      lt::fail<lt::error>("discarded the download of ", url, cause);
    }
  });
}

}  // namespace

hub_options hub_options::from_environment() {
  hub_options options;
  options.endpoint = environment("HF_ENDPOINT", options.endpoint);
  options.token = environment("HF_TOKEN");
  std::string offline = environment("HF_HUB_OFFLINE");
  for (char& c : offline) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  options.offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true";
  options.cache = fs::path(environment("XDG_CACHE_HOME", fs::path(environment("HOME", ".")) / ".cache")) / "lt";
  // libcurl reads neither variable itself.
  options.ca_file = environment("SSL_CERT_FILE", environment("CURL_CA_BUNDLE"));
  return options;
}

fs::path fetch_weights(const std::string& weights, const hub_options& options) {
  std::error_code ignored;
  if (fs::is_directory(weights, ignored)) return fs::path(weights) / weights_file;
  if (fs::exists(weights, ignored)) return weights;
  if (!is_model_name(weights)) reject(weights, "is neither a file nor a model name such as timm/resnet18.a1_in1k");

  fs::path cached = options.cache / "hub" / weights / weights_file;
  try {
    read_safetensors_metadata(cached);
  } catch (const input_error&) {  // Not there yet, or damaged since.
    if (options.offline) reject(weights, "HF_HUB_OFFLINE is set, and there is no whole copy at ", cached.string());
    download_weights(weights, cached, options);
  }
  return cached;
}

}  // namespace dt2
