#pragma once

// The files in suite/ are compiled once for each backend; this header tells them which.

#include <boost/test/unit_test.hpp>

#include "lt/backend/host.hpp"

#ifdef LT_TEST_CUDA
#include "lt/backend/cuda.hpp"
#endif

namespace lt::test {

#ifdef LT_TEST_CUDA
using backend = cuda;
#else
using backend = host;
#endif

template <class T>
using test_buffer = buffer<T, backend>;
template <class T>
using test_matrix = matrix<T, backend>;

}  // namespace lt::test
