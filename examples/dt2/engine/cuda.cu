#include "dt2/engine/typed_engine.hpp"
#include "dt2/io/error.hpp"
#include "lt/backend/cuda.hpp"

#ifdef DT2_WITH_NCCL
#include "lt/mpi/nccl.hpp"
#endif

namespace dt2 {
namespace {

std::shared_ptr<lt::nn::reducer> connect_gpus([[maybe_unused]] const process_group& group) {
#ifdef DT2_WITH_NCCL
  ncclUniqueId id = group.leads() ? lt::nccl_reducer::new_id() : ncclUniqueId{};
  group.gather({id.internal, sizeof id.internal}).front().copy(id.internal, sizeof id.internal);
  return std::make_shared<lt::nccl_reducer>(id, group.rank(), group.size());
#else
  throw input_error("training on several GPUs needs a dt2 that was built with NCCL");
#endif
}

}  // namespace

std::unique_ptr<engine> make_cuda_engine(engine_options options) {
  if (!lt::cuda::available()) return nullptr;
  const process_group* const group = options.group;
  if (group->size() > 1) {
    int gpus = 0;  // Just one, where a scheduler shows each process only its own.
    lt::gpu::check(cudaGetDeviceCount(&gpus), "counting GPUs");
    lt::gpu::check(cudaSetDevice(group->local_rank() % gpus), "choosing a GPU");
  }
  const auto ranks = [group, connected = std::make_shared<std::shared_ptr<lt::nn::reducer>>()] {
    if (group->size() > 1 && !*connected) *connected = connect_gpus(*group);
    return connected->get();
  };
  if (options.precision == precision::fp32)
    return std::make_unique<typed_engine<float, lt::cuda>>("the GPU in fp32", ranks);
  return std::make_unique<typed_engine<lt::bf16, lt::cuda>>("the GPU in bf16", ranks);
}

}  // namespace dt2
