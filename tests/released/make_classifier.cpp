// Wrote classifier.txt and classifier-results.txt when compiled against the headers of lt 0.1.0. The build leaves it
// out: those files stand for what users have stored, and are never made again.

#include <fstream>
#include <lt/acbs.hpp>
#include <vector>

int main() {
  constexpr int features = 3;
  const auto draw = [](lt::index_t i) { return static_cast<float>(lt::random_unit({7}, i)); };
  std::vector<int> labels(60, 0);
  labels.insert(labels.end(), 15, 2);  // Class 1 has no rows, and is ruled out.
  labels.insert(labels.end(), 5, 3);
  std::vector<float> rows;
  for (const int label : labels) {
    for (int f = 0; f < features; ++f)
      rows.push_back(2 * draw(std::ssize(rows)) + (f == (label + 1) / 2 ? 1.0F : 0.0F));
  }
  const auto classifier = lt::fit({rows, labels});
  std::ofstream saved("classifier.txt");
  lt::save(classifier, saved);

  // A line for each row: its features, its label, and the probability of each class.
  std::ofstream results("classifier-results.txt");
  results.precision(9);
  for (int row = 0; row < 12; ++row) {
    std::vector<float> x(features);
    for (int f = 0; f < features; ++f) results << (x[f] = 3 * draw(1000 + row * features + f)) << ' ';
    results << classifier.predict(x)[0];
    for (const float p : lt::to_host(classifier.probabilities(x))) results << ' ' << p;
    results << '\n';
  }
}
