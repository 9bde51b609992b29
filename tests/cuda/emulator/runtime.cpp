// The part of the CUDA runtime that the backend and its tests call, defined against NVIDIA's own declarations. There
// are two streams. Uploads, and all work of the second stream, are put off until something waits for them, so a source
// that is reused too early shows, as does a missing wait.

#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "cuda/emulator/emulator.hpp"
#include "lt/core/error.hpp"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
struct CUstream_st {
  std::deque<std::function<void()>> waiting;
  lt::index_t done = 0;

  lt::index_t queued() const { return done + std::ssize(waiting); }

  /// Carries out work until `count` pieces have ended since the program began.
  void finish(lt::index_t count) {
    while (done < count) {
      const auto work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      lt::emulator::on_device(work);
    }
  }
  void finish() { finish(queued()); }
};
struct CUevent_st {
  cudaStream_t stream = nullptr;
  lt::index_t queued = 0;
};
struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

namespace lt::emulator {
namespace {

CUstream_st streams[2];
int streams_made = 0;
std::unique_ptr<CUgraph_st> capture;

void check_range(const void* first, std::size_t bytes) {
  require<fault>(!is_device_address(first) || is_allocated(first, bytes), "a copy of ", bytes,
                 " bytes leaves its allocation");
}

}  // namespace

void submit(cudaStream_t stream, std::function<void()> work) {
  require<fault>(stream == streams || (stream == streams + 1 && !capture),
                 "work was given to another stream than the backend's");
  if (capture) {
    capture->nodes.push_back(std::move(work));
    return;
  }
  stream->waiting.push_back(std::move(work));
  if (stream == streams) stream->finish();
}

cudaError_t launch(std::function<void()> kernel, unsigned blocks, int threads, int shared_bytes, int allowed_bytes,
                   cudaStream_t stream) {
  if (blocks == 0 || blocks > 0x7fffffffU || threads < 1 || threads > 1024) return cudaErrorInvalidConfiguration;
  if (shared_bytes > allowed_bytes) return cudaErrorInvalidValue;
  ++options.launches;
  submit(stream,
         [=, kernel = std::move(kernel)] { run_grid(kernel, static_cast<int>(blocks), threads, shared_bytes); });
  return cudaSuccess;
}

// Functions with C linkage are the same in any namespace.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorStreamCaptureUnsupported ? "operation not permitted when stream is capturing"
                                                     : "invalid argument";
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = 8;
  return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = capacity;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (capture) return cudaErrorStreamCaptureUnsupported;
  *memory = allocate(bytes);
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) {
  require<fault>(!capture, "cudaFree during graph capture");
  for (CUstream_st& stream : streams) stream.finish();
  if (memory != nullptr) release(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  *memory = std::malloc(bytes);
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  check_range(to, bytes);
  submit(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  check_range(to, bytes);
  check_range(from, bytes);
  if (kind == cudaMemcpyDeviceToHost && is_device_address(to)) return cudaErrorInvalidValue;
  const auto copy = [=] { std::memcpy(to, from, bytes); };
  // Thrust, which runs on the host here, would not wait for an upload to a vector of its own.
  if (kind == cudaMemcpyHostToDevice && is_device_address(to) && !capture) {
    stream->waiting.emplace_back(copy);
  } else {
    submit(stream, copy);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  if (streams_made == std::ssize(streams)) return cudaErrorInvalidValue;
  *stream = streams + streams_made++;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  stream->finish();
  return capture ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->queued()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (event->stream != nullptr) event->stream->finish(event->queued);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) { return cudaEventSynchronize(event); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = capture.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  ++options.graph_launches;
  for (const auto& node : ready->nodes) submit(stream, node);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  delete ready;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lt::emulator
