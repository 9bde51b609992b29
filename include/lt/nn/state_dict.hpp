#pragma once

#include <map>
#include <string>
#include <vector>

#include "lt/core/config.hpp"

namespace lt::nn {

/// A parameter or running statistic in host memory, in row-major order. An empty shape is a scalar.
struct named_tensor {
  std::vector<index_t> shape;
  std::vector<float> values;
};

/// A model's tensors by name, as they are saved and loaded.
using state_dict = std::map<std::string, named_tensor>;

}  // namespace lt::nn
