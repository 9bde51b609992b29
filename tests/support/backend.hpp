#pragma once

// The files in suite/ are compiled once for each backend; this header tells them which.

#include <boost/test/unit_test.hpp>

#include "lt/backend/host.hpp"

#ifdef LT_TEST_CUDA
#include "lt/backend/cuda.hpp"
#elif defined(LT_WITH_ONEDNN)
#include "lt/backend/onednn.hpp"
#endif

#if defined(LT_TEST_AVX2) && !defined(LT_AVX2)
#error "The flags of test_suite_avx2 did not select the AVX2 kernels."
#endif

namespace lt::test {

#ifdef LT_TEST_CUDA
using backend = cuda;
#else
using backend = host;
#endif

/// The same with its fastest convolutions.
#if defined(LT_WITH_ONEDNN) && !defined(LT_TEST_CUDA)
using conv_backend = onednn;
inline bool has_bf16() { return onednn::has_bf16(); }
#else
using conv_backend = backend;
inline bool has_bf16() { return true; }
#endif

/// Decorates a test of bf16 convolutions.
inline auto needs_bf16() {
  return boost::unit_test::precondition([](boost::unit_test::test_unit_id) { return has_bf16(); });
}

template <class T>
using test_buffer = buffer<T, backend>;
template <class T>
using test_matrix = matrix<T, backend>;

}  // namespace lt::test
