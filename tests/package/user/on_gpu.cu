#include <iostream>
#include <lt/acbs.hpp>
#include <lt/backend/cuda.hpp>
#include <vector>

int main() {
  if (!lt::cuda::available()) {
    std::cout << "There is no GPU, so the CUDA program was only built and started.\n";
    return 0;
  }
  const thrust::device_vector<float> features = std::vector<float>{1, 2, 3, 4, 9};
  const thrust::device_vector<int> labels = std::vector<int>{0, 0, 0, 0, 1};
  const auto classifier = lt::fit({features, labels});
  return lt::accuracy(labels, classifier.predict(features)) == 1 ? 0 : 1;
}
