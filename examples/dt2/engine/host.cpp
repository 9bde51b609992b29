#include "dt2/engine/typed_engine.hpp"
#include "dt2/io/error.hpp"

#ifdef LT_WITH_ONEDNN
#include "lt/backend/onednn.hpp"
#endif

namespace dt2 {

std::unique_ptr<engine> make_engine(engine_options options, const lt::scene::network_config& config) {
  if (!config.backbone) options.precision = precision::fp32;
#ifdef DT2_WITH_CUDA
  if (options.device != device::cpu) {
    if (auto gpu = make_cuda_engine(options)) return gpu;
  }
  lt::require<input_error>(options.device != device::cuda, "--device cuda: no GPU of compute capability 8.0 or later");
#else
  lt::require<input_error>(options.device != device::cuda, "--device cuda: this dt2 was built without CUDA");
#endif

  const auto ranks = [group = options.group] { return group->host_reducer(); };
#ifdef LT_WITH_ONEDNN
  using backend = lt::onednn;
  if (options.precision != precision::fp32 && backend::has_bf16()) {
    return std::make_unique<typed_engine<lt::bf16, backend>>("the CPU in bf16", ranks);
  }
#else
  using backend = lt::host;
#endif
  lt::require<input_error>(options.precision != precision::bf16, "--precision bf16 needs oneDNN and a CPU with bf16");
  return std::make_unique<typed_engine<float, backend>>("the CPU in fp32", ranks);
}

}  // namespace dt2
