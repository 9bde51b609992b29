#pragma once

#include <string>
#include <vector>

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

/// The first of `files` that a model has, such as {"onnx/model.onnx", "model.onnx"}. `model` is a folder, a file whose
/// neighbours are meant, or a Hugging Face name such as "Xenova/all-MiniLM-L6-v2". A named model's file is downloaded
/// once, with a progress bar. It enters the cache only if it has the hash that the hub gives and is well formed, and
/// is downloaded again if it has changed since.
/// @throws input_error if there is no such model or file, lt::error if the download fails.
fs::path fetch_model_file(const std::string& model, const std::vector<std::string>& files,
                          const hub_options& options = hub_options::from_environment());

/// The safetensors file that `weights` means: a file, or the model.safetensors that `fetch_model_file` finds for a
/// folder or a name such as "timm/resnet18.a1_in1k".
fs::path fetch_weights(const std::string& weights, const hub_options& options = hub_options::from_environment());

}  // namespace dt2
