#include <algorithm>
#include <iostream>
#include <lt/backend/cuda.hpp>
#include <lt/samplers.hpp>
#include <vector>

int main() {
  if (!lt::cuda::available()) {
    std::cout << "There is no GPU, so the CUDA program was only built and started.\n";
    return 0;
  }
  const thrust::device_vector<int> labels = std::vector<int>{0, 0, 0, 0, 1};
  const auto rows = lt::to_host(lt::class_balanced_sampler(labels).next(1000));
  return std::ranges::count(rows, 4) > 400 ? 0 : 1;
}
