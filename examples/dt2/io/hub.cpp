#include "dt2/io/hub.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <exception>

#include "dt2/io/digest.hpp"
#include "dt2/io/error.hpp"
#include "dt2/io/json_parser.hpp"
#include "dt2/io/progress.hpp"
#include "dt2/io/safetensors.hpp"

namespace dt2 {
namespace {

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
         extension != ".safetensors" && extension != ".pt" && extension != ".pth" && extension != ".bin" &&
         extension != ".onnx";
}

struct download {
  CURL* curl;
  std::string name;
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

/// The hash that the hub gives for the file just downloaded, or nothing. Where it redirects, the hash is its
/// X-Linked-Etag: the ETag of the storage behind it may look like a SHA-256 and be something else.
std::string announced_hash(CURL* curl, const std::string& endpoint) {
  long redirects = 0;
  const char* last_url = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
  curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &last_url);
  curl_header* header = nullptr;
  const auto has = [&](const char* name, int request) {
    return curl_easy_header(curl, name, 0, CURLH_HEADER, request, &header) == CURLHE_OK;
  };
  bool found = false;
  for (int request = 0; request <= redirects && !found; ++request) found = has("X-Linked-Etag", request);
  if (!found && !(std::string_view(last_url).starts_with(endpoint + "/") && has("ETag", -1))) return {};
  std::string tag = header->value;
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return is_git_hash(tag) ? tag : std::string();
}

/// Whether `bytes` are Protocol Buffers fields to their last byte, as an ONNX model's are: integers and byte strings.
bool is_whole_onnx(std::string_view bytes) {
  bool whole = !bytes.empty();
  const auto varint = [&] {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    whole = false;
    return value;
  };
  while (whole && !bytes.empty()) {
    const std::uint64_t wire_type = varint() & 7;
    const std::uint64_t value = varint();
    if (wire_type == 0) continue;
    if (wire_type != 2 || value > bytes.size()) return false;
    bytes.remove_prefix(value);
  }
  return whole;
}

/// A mirror may give no hash, so a file's form is checked as well.
/// @throws input_error whose message starts with `path`.
void check_download(const fs::path& path, std::string_view bytes, const fs::path& kind, const std::string& hash) {
  if (!hash.empty() && !has_git_hash(bytes, hash)) reject(path.string(), "it does not have the hub's hash, ", hash);
  if (kind == ".safetensors") read_safetensors_metadata(path);
  if (kind == ".json") json::at([&] { return path.string(); }, [&] { json::parser().parse(bytes); });
  if (kind == ".onnx" && !is_whole_onnx(bytes)) reject(path.string(), "it is cut short, or not an ONNX file");
}

/// Where the digest of a downloaded file is kept.
fs::path receipt_of(const fs::path& cached) { return cached.string() + ".xxh128"; }

bool is_as_downloaded(const fs::path& cached) {
  try {
    return read_file(receipt_of(cached)) == content_digest(mapped_bytes(cached).view());
  } catch (const input_error&) {
    return false;
  }
}

/// Returns false if the hub says that it has no such file.
bool download_file(const std::string& name, const std::string& file, const fs::path& target,
                   const hub_options& options) {
  const std::string endpoint = options.endpoint.substr(0, options.endpoint.find_last_not_of('/') + 1);
  const std::string url = fmt::format("{}/{}/resolve/main/{}", endpoint, name, file);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  lt::require<lt::error>(handle != nullptr, "libcurl does not start");
  download state{handle.get(), name + "/" + file, output_file(target)};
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
  if (status == 401 || status == 403 || status == 404) return false;
  lt::require<lt::error>(code == CURLE_OK, "cannot download ", url, ": ",
                         *detail != '\0' ? detail : curl_easy_strerror(code),
                         "; try again, or fetch that file yourself and give its path");
  state.file.commit([&](const fs::path& whole) {
    const mapped_bytes bytes(whole);
    try {
      check_download(whole, bytes.view(), target.extension(), announced_hash(handle.get(), endpoint));
    } catch (const input_error& error) {
      const std::string_view cause = std::string_view(error.what()).substr(whole.string().size());
      lt::fail<lt::error>("discarded the download of ", url, cause);
    }
    write_file(receipt_of(target), content_digest(bytes.view()));
  });
  return true;
}

/// The folder of a model that is given as one of its files. Published models keep their graphs one level down, in onnx.
fs::path folder_around(const fs::path& file) {
  const fs::path folder = fs::absolute(file).parent_path();
  return folder.filename() == "onnx" && !fs::exists(folder / "config.json") ? folder.parent_path() : folder;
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

fs::path fetch_model_file(const std::string& model, const std::vector<std::string>& files, const hub_options& options) {
  const std::string wanted = fmt::format("{}", fmt::join(files, " or "));
  std::error_code ignored;
  if (fs::exists(model, ignored)) {
    const fs::path folder = fs::is_directory(model) ? fs::path(model) : folder_around(model);
    for (const std::string& file : files) {
      if (fs::exists(folder / file, ignored)) return folder / file;
    }
    reject(folder.string(), "has no ", wanted);
  }
  if (!is_model_name(model)) reject(model, "is neither a file nor a model name of the form owner/model");

  const fs::path folder = options.cache / "hub" / model;
  for (const std::string& file : files) {
    if (is_as_downloaded(folder / file)) return folder / file;
  }
  if (options.offline) reject(model, "HF_HUB_OFFLINE is set, and ", folder.string(), " has no whole ", wanted);
  for (const std::string& file : files) {
    if (download_file(model, file, folder / file, options)) return folder / file;
  }
  reject(model, "is no file, and ", options.endpoint, " has no such model with a ", wanted,
         "; a private model needs HF_TOKEN");
}

fs::path fetch_weights(const std::string& weights, const hub_options& options) {
  std::error_code ignored;
  if (fs::exists(weights, ignored) && !fs::is_directory(weights)) return weights;
  return fetch_model_file(weights, {"model.safetensors"}, options);
}

}  // namespace dt2
