// cuBLASLt's column-major product on the host's BLAS, with the checks that its documentation describes. The algorithm
// that it offers needs all the alignment and workspace that the caller promised.

#include <cblas.h>
#include <cublasLt.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "cuda/emulator/emulator.hpp"

namespace lt::emulator {
namespace {

struct layout {
  cudaDataType type;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t leading;
};

struct operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  std::int32_t transpose_a = CUBLAS_OP_N;
  std::int32_t transpose_b = CUBLAS_OP_N;
};

struct promises {
  std::uint64_t workspace = 0;
  std::uint32_t alignment[4] = {256, 256, 256, 256};
};

/// Our state lives in the bytes of NVIDIA's opaque structs.
template <class T, class Opaque>
T get(const Opaque* opaque) {
  static_assert(sizeof(T) <= sizeof(Opaque));
  T value{};
  std::memcpy(static_cast<void*>(&value), opaque, sizeof value);
  return value;
}

template <class T, class Opaque>
cublasStatus_t put(Opaque* opaque, const T& value) {
  std::memcpy(static_cast<void*>(opaque), &value, sizeof value);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
bool set(T& field, const void* value, std::size_t bytes) {
  if (bytes == sizeof field) std::memcpy(&field, value, bytes);
  return bytes == sizeof field;
}

bool fits(const operation& op, const layout& a, const layout& b, const layout& c) {
  const bool ta = op.transpose_a == CUBLAS_OP_T;
  const bool tb = op.transpose_b == CUBLAS_OP_T;
  for (const layout& m : {a, b, c}) {
    if (m.type != op.scale || m.leading < m.rows) return false;
  }
  return op.compute == (op.scale == CUDA_R_32F ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F) &&
         (ta ? a.cols : a.rows) == c.rows && (tb ? b.rows : b.cols) == c.cols &&
         (ta ? a.rows : a.cols) == (tb ? b.cols : b.rows);
}

template <class R>
std::vector<R> in_tf32(const R* values, const layout& m) {
  constexpr int digits = 11;
  std::vector<R> rounded(values, values + (m.cols - 1) * m.leading + m.rows);
  for (R& value : rounded) {
    int exponent = 0;
    const R mantissa = std::frexp(value, &exponent);
    value = std::ldexp(std::round(std::ldexp(mantissa, digits)), exponent - digits);
  }
  return rounded;
}

bool is_aligned(const void* pointer, std::uint32_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* cublasLtGetStatusString(cublasStatus_t) { return "an unsupported value or parameter was passed"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t out, std::size_t, cudaDataType type,
                                                 std::uint64_t rows, std::uint64_t cols, std::int64_t leading) {
  return put(out, layout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), leading});
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t out, std::size_t, cublasComputeType_t compute,
                                               cudaDataType_t scale) {
  return put(out, operation{compute, scale});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t which,
                                              const void* value, std::size_t bytes) {
  auto op = get<operation>(description);
  const bool known = (which == CUBLASLT_MATMUL_DESC_TRANSA && set(op.transpose_a, value, bytes)) ||
                     (which == CUBLASLT_MATMUL_DESC_TRANSB && set(op.transpose_b, value, bytes));
  return known ? put(description, op) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t out, std::size_t) {
  return put(out, promises{});
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t which, const void* value,
                                                    std::size_t bytes) {
  auto promised = get<promises>(preference);
  const int operand = static_cast<int>(which) - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  const bool known = (which == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && set(promised.workspace, value, bytes)) ||
                     (operand >= 0 && operand < 4 && set(promised.alignment[operand], value, bytes));
  return known ? put(preference, promised) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (!fits(get<operation>(description), get<layout>(a), get<layout>(b), get<layout>(c))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *found = 1;
  return put(&results[0].algo, get<promises>(preference));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t description, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  const runtime_call call;
  const auto op = get<operation>(description);
  const auto la = get<layout>(a_layout);
  const auto lb = get<layout>(b_layout);
  const auto lc = get<layout>(c_layout);
  const auto promised = get<promises>(algorithm);
  if (!fits(op, la, lb, lc) || c != d || c_layout != d_layout || workspace_bytes < promised.workspace ||
      !is_allocated(workspace, workspace_bytes) || !is_aligned(workspace, 256) ||
      !is_aligned(a, promised.alignment[0]) || !is_aligned(b, promised.alignment[1]) ||
      !is_aligned(c, promised.alignment[2]) || !is_aligned(d, promised.alignment[3])) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto multiply = [&]<class R>(auto gemm, R) {
    return submit(stream, [=, scale = *static_cast<const R*>(alpha), keep = *static_cast<const R*>(beta)] {
      const auto how = [](std::int32_t transpose) { return transpose == CUBLAS_OP_T ? CblasTrans : CblasNoTrans; };
      const std::vector<R> shortened = machine.tf32 ? in_tf32(static_cast<const R*>(a), la) : std::vector<R>();
      gemm(CblasColMajor, how(op.transpose_a), how(op.transpose_b), lc.rows, lc.cols,
           op.transpose_a == CUBLAS_OP_T ? la.rows : la.cols, scale,
           machine.tf32 ? shortened.data() : static_cast<const R*>(a), la.leading, static_cast<const R*>(b), lb.leading,
           keep, static_cast<R*>(d), lc.leading);
    });
  };
  const cudaError_t status = op.scale == CUDA_R_32F ? multiply(cblas_sgemm, float{}) : multiply(cblas_dgemm, double{});
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lt::emulator
