// usage: embedded MODEL FRAME.ppm < BOXES, where a line of BOXES is x1 y1 x2 y2 score label.
// Prints the frame's triplets as subject, predicate, object and score, and then the time that a frame takes.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <lt/dt2.hpp>

int main(int argc, char** argv) try {
  lt::require(argc == 3, "usage: embedded MODEL FRAME.ppm < BOXES");
  const lt::dt2_model model(argv[1]);
  if (!model.gpu_problem().empty()) std::cerr << "Not on the GPU: " << model.gpu_problem() << '\n';

  std::ifstream file(argv[2], std::ios::binary);
  std::string magic;
  int width = 0;
  int height = 0;
  int white = 0;
  (file >> magic >> width >> height >> white).ignore();
  const std::vector<std::uint8_t> pixels(std::istreambuf_iterator<char>(file), {});
  lt::require(magic == "P6" && std::ssize(pixels) == 3L * width * height, argv[2], " is not a binary PPM");
  const lt::frame_view frame{.pixels = pixels.data(), .width = width, .height = height};

  std::vector<lt::scene::entity> entities;
  lt::scene::entity next;
  auto& [x1, y1, x2, y2] = next.bounds;
  for (std::string label; std::getline(std::cin >> x1 >> y1 >> x2 >> y2 >> next.score >> std::ws, label);) {
    next.label = model.label(label);
    entities.push_back(next);
  }

  std::cout.precision(17);
  for (const lt::scene::relation& r : model.predict(frame, entities).relations) {
    std::cout << r.subject << ' ' << model.predicates()[r.predicate] << ' ' << r.object << ' ' << r.score << '\n';
  }

  std::vector<double> times(51);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    model.predict(frame, entities);
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::cerr << times[times.size() / 2] << " ms a frame on " << model.device() << ", the median of " << times.size()
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
