#pragma once

#include <string>

#include "dt2/io/file.hpp"

namespace dt2 {

struct hub_options {
  std::string endpoint = "https://huggingface.co";
  std::string token;
  bool offline = false;
  fs::path cache;
  fs::path ca_file;  ///< Empty for libcurl's own certificates.

  /// From HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE, XDG_CACHE_HOME or HOME, and SSL_CERT_FILE or CURL_CA_BUNDLE.
  static hub_options from_environment();
};

/// The safetensors file that `weights` means: a file, a folder with a model.safetensors, or a Hugging Face model such
/// as "timm/resnet18.a1_in1k", which is downloaded once, with a progress bar. Only a whole, valid file enters the
/// cache.
/// @throws input_error if there is no such file or model, lt::error if the download fails.
fs::path fetch_weights(const std::string& weights, const hub_options& options = hub_options::from_environment());

}  // namespace dt2
