#pragma once

#include "dt2/io/file.hpp"
#include "lt/nn/state_dict.hpp"

namespace dt2 {

/// Reads a NumPy matrix of float16, float32 or float64, in C or Fortran order, as row-major floats.
/// @throws input_error unless it has two axes and its values fill the file exactly.
lt::nn::named_tensor read_npy_matrix(const fs::path& path);

}  // namespace dt2
