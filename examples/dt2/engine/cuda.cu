#include "dt2/engine/typed_engine.hpp"
#include "lt/backend/cuda.hpp"

namespace dt2 {

std::unique_ptr<engine> make_cuda_engine(engine_options options) {
  if (!lt::cuda::available()) return nullptr;
  if (options.precision == precision::fp32) return std::make_unique<typed_engine<float, lt::cuda>>("the GPU in fp32");
  return std::make_unique<typed_engine<lt::bf16, lt::cuda>>("the GPU in bf16");
}

}  // namespace dt2
