#include "dt2/commands/eval.hpp"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "dt2/io/json.hpp"
#include "dt2/io/progress.hpp"

namespace dt2 {
namespace {

struct figure {
  std::string_view key;
  std::string_view meaning;
  std::optional<double> share;
};

std::vector<figure> figures_of(const lt::scene::recall_at& at) {
  return {{"R", "recall", at.recall},
          {"mR", "mean recall over predicates", at.mean_recall},
          {"F", "harmonic mean of R and mR", at.f},
          {"ngR", "R without the graph constraint", at.ng_recall},
          {"ngmR", "mR without the graph constraint", at.ng_mean_recall},
          {"zR", "R of triplets that training lacks", at.zero_shot},
          {"head", "mR of the commonest third in training", at.head},
          {"middle", "mR of the middle third", at.middle},
          {"tail", "mR of the rarest third", at.tail}};
}

std::string_view protocol_name(lt::scene::protocol protocol) {
  return protocol == lt::scene::protocol::sgb ? "sgb" : "standard";
}

std::string json_percent(std::optional<double> share) { return share ? fmt::format("{:.6f}", 100 * *share) : "null"; }
std::string cell(std::optional<double> share) { return share ? fmt::format("{:.2f}", 100 * *share) : "-"; }

/// Where the predictions do not fit the split.
std::vector<std::string> mismatches(const evaluation& result) {
  std::vector<std::string> lines;
  if (result.recall.images_without_predictions > 0) {
    lines.push_back(fmt::format("Images without a predicted relation, which {}: {}",
                                result.protocol == lt::scene::protocol::sgb ? "this protocol leaves out" : "score 0",
                                result.recall.images_without_predictions));
  }
  if (result.foreign_images > 0) {
    lines.push_back(
        fmt::format("Predicted images that are not in the split, and were ignored: {}", result.foreign_images));
  }
  if (!result.foreign_names.empty()) {
    lines.push_back(fmt::format("Predicted names that the data set lacks, such as {}: {}",
                                json_quote(result.foreign_names.front()), result.foreign_names.size()));
  }
  return lines;
}

void print_per_class(std::ostream& out, const evaluation& result) {
  const bool trained = !result.training_rows.empty();
  const auto& rows = trained ? result.training_rows : result.recall.true_rows;
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t p) { return rows[p]; });
  fmt::print(out, "\n{:>9}{:>9}", "training", "scored");
  for (const auto& at : result.recall.at) fmt::print(out, "{:>8}", fmt::format("R@{}", at.k));
  for (const std::size_t p : order) {
    const lt::index_t scored = result.recall.true_rows[p];
    fmt::print(out, "\n{:>9}{:>9}", trained ? std::to_string(rows[p]) : "-", scored);
    for (const auto& at : result.recall.at) fmt::print(out, "{:>8}", scored > 0 ? cell(at.per_class[p]) : "-");
    fmt::print(out, "   {}", printable(result.predicates[p]));
  }
  out << '\n';
}

}  // namespace

evaluation evaluate(const dataset& data, const fs::path& predictions, std::string_view split,
                    lt::scene::protocol protocol) {
  const data_split& truth = data.choose(split, "test");
  const auto has_true_row = [](const scene& image) {
    return std::ranges::any_of(image.graph.relations, [](const auto& r) { return r.predicate >= 0; });
  };
  if (std::ranges::none_of(truth.scenes, has_true_row)) reject(truth.source.string(), "has no relations to recall");

  evaluation result{.split = truth.name, .protocol = protocol, .predicates = data.names.predicates.names()};
  const lt::label_t predicates = data.names.predicates.size();
  std::optional<lt::scene::training_statistics> training;
  if (const data_split* train = data.find("train")) {
    training.emplace();
    for (const scene& image : train->scenes) training->add(image.graph);
    for (lt::label_t p = 0; p < predicates; ++p) result.training_rows.push_back(training->count(p));
  }
  lt::scene::recall_scorer scorer(predicates, {.rules = protocol}, std::move(training));

  // The scorer cannot say in which file a fault lies, so the truth is checked by itself first.
  const auto at_place = [](const auto& place, const auto& check) {
    try {
      check();
    } catch (const lt::value_error& error) {
      reject(place(), error.what());
    }
  };
  std::unordered_map<std::string_view, const scene*> unscored;
  for (const scene& image : truth.scenes) {
    at_place([&] { return truth.place(image); }, [&] { lt::scene::labelled_relations(image.graph); });
    unscored.emplace(image.id, &image);
  }

  vocabulary names = data.names;
  scene_reader reader(predictions, names);
  scene predicted;
  while (reader.next(predicted)) {
    const auto image = unscored.extract(predicted.id);
    if (image.empty()) {
      ++result.foreign_images;
      continue;
    }
    at_place([&] { return fmt::format("{}:{}", predictions.string(), predicted.line); },
             [&] { scorer.add(image.mapped()->graph, predicted.graph); });
  }
  if (unscored.size() == truth.scenes.size()) {
    reject(predictions.string(), "none of its images is in split \"", truth.name, "\" of ", data.path.string(),
           ": it has ids like ", json_quote(predicted.id), ", and the split like ", json_quote(truth.scenes[0].id));
  }
  for (const scene& image : truth.scenes) {
    if (unscored.contains(image.id)) scorer.add(image.graph, {});
  }
  for (const auto table : {&vocabulary::entities, &vocabulary::predicates}) {
    const std::vector<std::string>& all = (names.*table).names();
    result.foreign_names.insert(result.foreign_names.end(), all.begin() + (data.names.*table).size(), all.end());
  }
  result.recall = scorer.report();
  return result;
}

void print_evaluation(std::ostream& out, const evaluation& result) {
  const lt::scene::recall_report& recall = result.recall;
  fmt::print(out, "Split {}, {} protocol. Images scored: {}. Predicates that mR divides by: {}.\n\n{:6}", result.split,
             protocol_name(result.protocol), recall.images, result.predicates.size(), "");
  for (const auto& at : recall.at) fmt::print(out, "{:>8}", fmt::format("@{}", at.k));
  const std::vector<figure> rows = figures_of(recall.at.front());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    fmt::print(out, "\n{:6}", rows[row].key);
    for (const auto& at : recall.at) fmt::print(out, "{:>8}", cell(figures_of(at)[row].share));
    fmt::print(out, "   {}", rows[row].meaning);
  }
  out << '\n';

  std::string notes;
  if (recall.entity_accuracy) notes += fmt::format("Entity accuracy: {}\n", cell(recall.entity_accuracy));
  if (const auto absent = std::ranges::count(recall.true_rows, 0); absent > 0) {
    notes += fmt::format("Predicates without a true relation in these images, which count 0 in mR: {}\n", absent);
  }
  for (const std::string& mismatch : mismatches(result)) notes += mismatch + '\n';
  if (!notes.empty()) out << '\n' << notes;
}

std::string evaluation_json(const evaluation& result, bool per_class) {
  const lt::scene::recall_report& recall = result.recall;
  std::string out = "{\n";
  for (const auto& at : recall.at) {
    for (const figure& f : figures_of(at)) out += fmt::format(" \"{}@{}\": {},\n", f.key, at.k, json_percent(f.share));
  }
  out += fmt::format(" \"entity_accuracy\": {},\n", json_percent(recall.entity_accuracy));
  for (const auto& [key, count] : {std::pair{"images", recall.images},
                                   {"images_without_predictions", recall.images_without_predictions},
                                   {"images_not_in_split", result.foreign_images},
                                   {"predicates", std::ssize(result.predicates)}}) {
    out += fmt::format(" \"{}\": {},\n", key, count);
  }
  for (std::size_t i = 0; per_class && i < recall.at.size(); ++i) {
    std::vector<std::string> classes;
    classes.reserve(result.predicates.size());
    for (std::size_t p = 0; p < result.predicates.size(); ++p) {
      const auto share = recall.true_rows[p] > 0 ? std::optional(recall.at[i].per_class[p]) : std::nullopt;
      classes.push_back(json_quote(result.predicates[p]) + ": " + json_percent(share));
    }
    out += fmt::format(" \"per_class@{}\": {{{}}},\n", recall.at[i].k, fmt::join(classes, ", "));
  }
  return out.replace(out.size() - 2, 2, "\n}\n");
}

void run_eval(const eval_options& options, std::ostream& out) {
  const evaluation result = evaluate(load_dataset(options.data), options.predictions, options.split, options.protocol);
  if (options.json) {
    for (const std::string& mismatch : mismatches(result)) warn(mismatch);
    out << evaluation_json(result, options.per_class);
    return;
  }
  print_evaluation(out, result);
  if (options.per_class) print_per_class(out, result);
}

}  // namespace dt2
