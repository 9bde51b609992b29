#include "cuda/mixed/formula.hpp"
#include "lt/backend/cuda.hpp"

namespace lt::test::mixed {

outcome run_under_nvcc(const std::vector<float>& logits) { return run<host>(logits); }
outcome run_on_gpu(const std::vector<float>& logits) { return run<cuda>(logits); }
bool has_gpu() { return cuda::available(); }

}  // namespace lt::test::mixed
