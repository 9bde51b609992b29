#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

#include "lt/backend/cuda/ptx.hpp"
#include "lt/core/config.hpp"
#include "lt/core/error.hpp"

/// The workings of lt::cuda. They are outside LT_TARGET because a program has one stream, whatever its files' flags.
namespace lt::gpu {

/// @throws lt::device_error that names `action`, unless `status` is success.
template <class... Parts>
void check(cudaError_t status, const Parts&... action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next Thrust call would report this failure as its own.
  if (status == cudaErrorMemoryAllocation) fail<device_memory_error>("cuda: ", action..., ": out of memory");
  fail<device_error>("cuda: ", action..., ": ", cudaGetErrorString(status));
}

/// The major compute capability of the current device, or 0 without a driver or a device.
inline int device_generation() {
  int device = 0;
  int major = 0;
  if (cudaGetDevice(&device) == cudaSuccess &&
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) == cudaSuccess) {
    return major;
  }
  cudaGetLastError();
  return 0;
}

inline bool available() { return device_generation() >= 8; }

// What follows is made at first use and never freed: the CUDA runtime may shut down before a static destructor runs.

/// The stream of all work. It is a blocking one, so Thrust and other users of the legacy default stream are ordered
/// with it; that stream itself cannot be captured into a graph.
inline cudaStream_t stream() {
  static auto* const instance = [] {
    require<device_error>(available(), "cuda: found no NVIDIA driver with a GPU of compute capability 8.0 or later");
    cudaStream_t created = nullptr;
    check(cudaStreamCreate(&created), "creating a stream");
    return created;
  }();
  return instance;
}

/// Uninitialised device memory at a multiple of 256 bytes.
inline void* allocate(std::size_t bytes) {
  stream();
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating ", bytes, " bytes");
  return memory;
}

/// What cuBLAS recommends for Hopper.
inline constexpr index_t workspace_bytes = index_t{32} << 20;

/// Device memory that any one operation may use until it ends. It never moves, so captured graphs stay valid.
inline void* workspace() {
  static void* const memory = allocate(workspace_bytes);
  return memory;
}

/// A ring of pinned memory through which uploads pass. The host waits only when it is a whole ring ahead.
class upload_ring {
 public:
  static constexpr std::size_t segments = 8;
  static constexpr std::size_t segment_bytes = std::size_t{8} << 20;

  upload_ring() {
    check(cudaMallocHost(&memory_, segments * segment_bytes), "allocating pinned host memory");
    for (auto& event : drained_) check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  }

  void copy(const std::byte* from, std::size_t bytes, std::byte* to) {
    for (std::size_t done = 0; done < bytes;) {
      if (used_ == segment_bytes) next_segment();
      const std::size_t piece = std::min(bytes - done, segment_bytes - used_);
      std::byte* const staged = static_cast<std::byte*>(memory_) + segment_ * segment_bytes + used_;
      std::memcpy(staged, from + done, piece);
      check(cudaMemcpyAsync(to + done, staged, piece, cudaMemcpyHostToDevice, stream()), "upload");
      used_ += (piece + 255) / 256 * 256;
      done += piece;
    }
  }

 private:
  void next_segment() {
    check(cudaEventRecord(drained_[segment_], stream()), "upload");
    segment_ = (segment_ + 1) % segments;
    used_ = 0;
    check(cudaEventSynchronize(drained_[segment_]), "upload");  // Returns at once if it was never recorded.
  }

  void* memory_ = nullptr;
  cudaEvent_t drained_[segments] = {};
  std::size_t segment_ = 0;
  std::size_t used_ = 0;
};

/// A graph would replay a copy from or to host memory that has since been given to something else.
inline void refuse_capture(const char* action) {
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(stream(), &capture), action);
  require<device_error>(capture == cudaStreamCaptureStatusNone, "cuda: ", action, " cannot be captured into a graph");
}

inline void upload(const void* from, std::size_t bytes, void* to) {
  if (bytes == 0) return;
  refuse_capture("upload");
  static upload_ring ring;
  ring.copy(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
}

inline void download(const void* from, std::size_t bytes, void* to) {
  refuse_capture("download");
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()), "download");
  check(cudaStreamSynchronize(stream()), "waiting for the device");
}

inline constexpr int warp_size = 32;
inline constexpr index_t max_blocks = std::numeric_limits<int>::max();

/// Queues `kernel()` on `blocks` blocks of `Kernel::threads` threads, with `Kernel::shared_bytes` of shared memory
/// each.
template <class Kernel>
void launch(index_t blocks, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel>, "a kernel is copied to the device byte by byte");
  static_assert(sizeof(Kernel) <= 4096, "a kernel's members may take 4 KiB at most");
  if (blocks <= 0) return;
  require<shape_error>(blocks <= max_blocks, "cuda: ", blocks, " blocks are too many for one launch");
  auto* const queue = stream();
  if constexpr (Kernel::shared_bytes > 48 * 1024) {
    check(ptx::allow_shared<Kernel>(Kernel::shared_bytes), "reserving shared memory");
  }
  check(ptx::start(kernel, static_cast<unsigned>(blocks), Kernel::shared_bytes, queue), "launching a kernel");
}

}  // namespace lt::gpu
