#pragma once

#include <charconv>
#include <cmath>
#include <istream>
#include <ostream>
#include <string>
#include <vector>

#include "lt/train/classifier.hpp"

namespace lt::inline LT_TARGET {

/// Writes a classifier as text that keeps every bit, whatever the stream's locale: the line
/// `lt-linear-classifier VERSION FEATURES CLASSES`, a line for each row of `parameters()`, and the line `end`. The
/// version is 1, or 2 if it has `units()`: then a line of means and one of deviations come before the end.
/// @throws lt::error if the stream fails.
template <class R, class B>
void save(const linear_classifier<R, B>& classifier, std::ostream& out) {
  const auto write_lines = [&](const auto& values, index_t length) {
    index_t written = 0;
    for (const auto value : values) {
      char text[32];
      out.write(text, std::to_chars(text, text + sizeof text, value).ptr - text);
      out.put(++written % length == 0 ? '\n' : ' ');
    }
  };
  const feature_units& units = classifier.units();
  out << "lt-linear-classifier " << (units.means.empty() ? "1 " : "2 ") << std::to_string(classifier.features()) << ' '
      << std::to_string(classifier.classes()) << '\n';
  write_lines(to_host(classifier.parameters()), classifier.classes());
  write_lines(units.means, classifier.features());
  write_lines(units.deviations, classifier.features());
  require<error>(!(out << "end\n").flush().fail(), "save: the stream cannot be written");
}

/// Reads what lt::save wrote, from any precision and backend.
/// @throws lt::value_error if the stream holds something else, or ends early.
template <class R = float, Backend B = host>
linear_classifier<R, B> load_classifier(std::istream& in) {
  std::string word;
  const auto next = [&]() -> const std::string& {
    in.width(64);
    require(!(in >> word).fail(), "load_classifier: the stream cannot be read, or ends early");
    return word;
  };
  const auto number = [&]<class T>(T value) {
    next();
    const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), value);
    require(problem == std::errc() && end == word.data() + word.size() && !std::isnan(static_cast<double>(value)),
            "load_classifier: \"", word, "\" is not a number that fits");
    return value;
  };
  require(next() == "lt-linear-classifier", "load_classifier: the stream does not hold a saved classifier");
  const bool has_units = next() == "2";
  require(has_units || word == "1", "load_classifier: the format's version is ", word, ", and this lt reads 1 and 2");
  const index_t features = number(std::int32_t{});
  const index_t classes = number(std::int32_t{});
  require(features > 0 && classes > 0, "load_classifier: there are ", features, " features and ", classes, " classes");
  const auto numbers = [&]<class T>(T, index_t count) {
    std::vector<T> read;  // It grows as values come, since the sizes may be wrong.
    while (std::ssize(read) < count) read.push_back(number(T{}));
    return read;
  };
  const std::vector<R> values = numbers(R{}, (features + 1) * classes);
  const index_t measured = has_units ? features : 0;
  const feature_units units{numbers(0.0, measured), numbers(0.0, measured)};
  require(next() == "end", "load_classifier: there are more values than ", features + 1, " x ", classes);
  return {features, classes, values, units};
}

}  // namespace lt::inline LT_TARGET
