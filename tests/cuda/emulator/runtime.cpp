// The streams, events and graphs of the CUDA runtime, defined against NVIDIA's own declarations. The first stream that
// is made works at once. Uploads, and all work of the other streams, are put off until something waits for them, so a
// source that is reused too early shows, as does a missing wait.

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "cuda/emulator/emulator.hpp"
#include "lt/core/error.hpp"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  int device = lt::emulator::current_device();
  bool blocking = true;  ///< It is ordered with the legacy default stream.
  std::unique_ptr<CUgraph_st> capture;
  bool capture_failed = false;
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
  int device = lt::emulator::current_device();
  cudaStream_t stream = nullptr;
  lt::index_t queued = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace lt::emulator {
namespace {

/// Never destroyed, because static vectors may outlive it.
std::vector<cudaStream_t>& streams() {
  static auto* const all = new std::vector<cudaStream_t>;
  return *all;
}

/// Captures are thread-local ones, which restrict only the thread that began them.
thread_local int own_captures = 0;

/// It waits for all blocking streams, which is an error that also spoils the capture if one is being captured.
cudaError_t run_on_legacy_stream(const std::function<void()>& work) {
  for (cudaStream_t stream : streams()) {
    if (!stream->blocking) continue;
    if (stream->capture) {
      stream->capture_failed = true;
      return cudaErrorStreamCaptureImplicit;
    }
    stream->finish();
  }
  on_device(work);
  return cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr) return run_on_legacy_stream(work);
  if (stream->capture) {
    stream->capture->nodes.push_back(std::move(work));
    return cudaSuccess;
  }
  stream->waiting.push_back(std::move(work));
  if (stream == streams().front()) stream->finish();
  return cudaSuccess;
}

void check_range(const void* first, std::size_t bytes) {
  require<fault>(!is_device_address(first) || is_allocated(first, bytes), "a copy of ", bytes,
                 " bytes leaves its allocation");
}

}  // namespace

bool thread_is_capturing() { return own_captures > 0; }

void finish_streams() {
  for (cudaStream_t stream : streams()) stream->finish();
}

cudaError_t submit(cudaStream_t stream, std::function<void()> work) {
  if (stream != nullptr && stream->device != current_device()) return cudaErrorInvalidResourceHandle;
  return enqueue(stream, std::move(work));
}

cudaError_t launch(std::function<void()> kernel, unsigned blocks, int threads, int shared_bytes, int allowed_bytes,
                   cudaStream_t stream) {
  const runtime_call call;
  if (blocks == 0 || blocks > 0x7fffffffU || threads < 1 || threads > 1024) return cudaErrorInvalidConfiguration;
  if (shared_bytes > allowed_bytes) return cudaErrorInvalidValue;
  ++options.launches;
  const cudaError_t status = machine.on_launch ? machine.on_launch(kernel) : cudaSuccess;
  if (status != cudaSuccess || !kernel) return status;
  return submit(stream,
                [=, kernel = std::move(kernel)] { run_grid(kernel, static_cast<int>(blocks), threads, shared_bytes); });
}

// Functions with C linkage are the same in any namespace.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  const runtime_call call;
  check_range(to, bytes);
  return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const runtime_call call;
  check_range(to, bytes);
  check_range(from, bytes);
  if (kind == cudaMemcpyDeviceToHost && is_device_address(to)) return cudaErrorInvalidValue;
  const auto copy = [=] { std::memcpy(to, from, bytes); };
  // Thrust, which runs on the host here, would not wait for an upload to a vector of its own.
  if (kind == cudaMemcpyHostToDevice && is_device_address(to) && stream != nullptr && !stream->capture) {
    stream->waiting.emplace_back(copy);
    return cudaSuccess;
  }
  const cudaError_t status = enqueue(stream, copy);
  return kind == cudaMemcpyDeviceToHost && machine.on_download ? machine.on_download(to, bytes) : status;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const runtime_call call;
  if (machine.free_bytes == 0) return cudaErrorMemoryAllocation;  // There is no room for a context.
  *stream = streams().emplace_back(new CUstream_st{.blocking = flags != cudaStreamNonBlocking});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const runtime_call call;
  stream->finish();
  std::erase(streams(), stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const runtime_call call;
  stream->finish();
  return stream->capture ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const runtime_call call;
  if (event->device != stream->device) return cudaErrorInvalidResourceHandle;
  event->stream = stream;
  event->queued = stream->queued();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const runtime_call call;
  if (event->stream != nullptr) event->stream->finish(event->queued);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) { return cudaEventSynchronize(event); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const runtime_call call;
  *status = stream->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const runtime_call call;
  require<fault>(mode == cudaStreamCaptureModeThreadLocal, "only thread-local capture is emulated");
  if (stream->capture) return cudaErrorIllegalState;
  stream->capture = std::make_unique<CUgraph_st>();
  ++own_captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const runtime_call call;
  --own_captures;
  if (std::exchange(stream->capture_failed, false)) stream->capture.reset();
  *graph = stream->capture.release();
  return *graph != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  const runtime_call call;
  ++options.graph_launches;
  return submit(stream, [nodes = ready->nodes] {
    for (const auto& node : nodes) node();
  });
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
