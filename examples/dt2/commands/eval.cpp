#include "dt2/commands/eval.hpp"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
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
          {"tail", "mR of the rarest third", at.tail},
          {"phR", "R of phrases, by the box around each pair", at.phrase_recall},
          {"phmR", "mR of phrases", at.phrase_mean_recall},
          {"A", "accuracy on annotated pairs, from predict --pairs annotated", at.pair_accuracy}};
}

using lt::scene::recall_at;
using lt::scene::recall_intervals;

constexpr std::array bounded_figures{std::pair{"R", &recall_intervals::recall},
                                     std::pair{"mR", &recall_intervals::mean_recall},
                                     std::pair{"F", &recall_intervals::f}};

struct class_figure {
  std::string_view heading;
  std::string_view key;
  std::vector<double> recall_at::* shares;
};

constexpr std::array class_figures{class_figure{"R", "per_class", &recall_at::per_class},
                                   class_figure{"ngR", "ng_per_class", &recall_at::ng_per_class},
                                   class_figure{"phR", "phrase_per_class", &recall_at::phrase_per_class}};

std::optional<double> class_share(const evaluation& result, const std::vector<double>& shares, std::size_t p) {
  return result.recall.true_rows[p] > 0 ? std::optional(shares[p]) : std::nullopt;
}

std::optional<double> entity_share(const lt::scene::entity_count& count) {
  if (count.boxes == 0) return std::nullopt;
  return static_cast<double>(count.right) / static_cast<double>(count.boxes);
}

std::string_view third_name(lt::scene::third third) {
  return std::array{"head", "middle", "tail"}.at(static_cast<std::size_t>(third));
}

/// The numbers below `size`, by falling `count`.
template <class Count>
std::vector<std::size_t> commonest_first(std::size_t size, Count count) {
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, count);
  return order;
}

std::string_view protocol_name(lt::scene::protocol protocol) {
  return protocol == lt::scene::protocol::sgb ? "sgb" : "standard";
}

std::string json_percent(std::optional<double> share) { return share ? fmt::format("{:.6f}", 100 * *share) : "null"; }
std::string cell(std::optional<double> share) { return share ? fmt::format("{:.2f}", 100 * *share) : "-"; }

constexpr std::string_view annotated_pairs_note =
    "Only annotated pairs were predicted: report A alone, since the recalls are inflated when other pairs do not "
    "compete";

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

void print_intervals(std::ostream& out, const evaluation& result) {
  if (!result.bootstrap) return;
  fmt::print(out, "\n{:g}% intervals over images, from {} resamples with seed {}:\n{:6}",
             100 * result.bootstrap->confidence, result.bootstrap->resamples, result.bootstrap->seed, "");
  for (const auto& at : result.recall.at) fmt::print(out, "{:>19}", fmt::format("@{}", at.k));
  for (const auto& [key, member] : bounded_figures) {
    fmt::print(out, "\n{:6}", key);
    for (const auto& at : result.recall.at) {
      const auto [low, high] = at.intervals.value_or(recall_intervals{}).*member;
      fmt::print(out, "{:>19}", cell(low) + " to " + cell(high));
    }
  }
  out << '\n';
}

void print_per_class(std::ostream& out, const evaluation& result) {
  const lt::scene::recall_report& recall = result.recall;
  const bool trained = !result.training_rows.empty();
  const auto& rows = trained ? result.training_rows : recall.true_rows;
  fmt::print(out, "\n{:6}{:>9}{:>8}{:>8}", "third", "training", "scored", "images");
  for (const class_figure& f : class_figures) {
    for (const auto& at : recall.at) fmt::print(out, "{:>8}", fmt::format("{}@{}", f.heading, at.k));
  }
  out << "   predicate\n";
  for (const std::size_t p : commonest_first(rows.size(), [&](std::size_t i) { return rows[i]; })) {
    fmt::print(out, "{:6}{:>9}{:>8}{:>8}", recall.thirds.empty() ? "-" : third_name(recall.thirds[p]),
               trained ? std::to_string(rows[p]) : "-", recall.true_rows[p], recall.images_with[p]);
    for (const class_figure& f : class_figures) {
      for (const auto& at : recall.at) fmt::print(out, "{:>8}", cell(class_share(result, at.*f.shares, p)));
    }
    fmt::print(out, "   {}\n", printable(result.predicates[p]));
  }

  const auto& entities = recall.entities;
  if (!entities.empty()) fmt::print(out, "\n{:>8}{:>10}   entity\n", "boxes", "accuracy");
  for (const std::size_t e : commonest_first(entities.size(), [&](std::size_t i) { return entities[i].boxes; })) {
    fmt::print(out, "{:>8}{:>10}   {}\n", entities[e].boxes, cell(entity_share(entities[e])),
               printable(result.entities[e]));
  }
}

/// Members of the JSON object, each with a comma and a line break after it.
std::string per_class_json(const evaluation& result) {
  const lt::scene::recall_report& recall = result.recall;
  std::string out;
  const auto by_name = [&](std::string_view key, bool given, const std::vector<std::string>& names, const auto& value) {
    std::vector<std::string> members(given ? names.size() : 0);
    for (std::size_t i = 0; i < members.size(); ++i) members[i] = fmt::format("{}: {}", json_quote(names[i]), value(i));
    out += fmt::format(" \"{}\": {},\n", key, given ? fmt::format("{{{}}}", fmt::join(members, ", ")) : "null");
  };
  for (const class_figure& f : class_figures) {
    for (const auto& at : recall.at) {
      by_name(fmt::format("{}@{}", f.key, at.k), true, result.predicates,
              [&](std::size_t p) { return json_percent(class_share(result, at.*f.shares, p)); });
    }
  }
  for (const auto& [key, counts] : {std::pair{"training_per_class", &result.training_rows},
                                    {"scored_per_class", &recall.true_rows},
                                    {"images_per_class", &recall.images_with}}) {
    by_name(key, !counts->empty(), result.predicates, [&values = *counts](std::size_t p) { return values[p]; });
  }
  by_name("third_per_class", !recall.thirds.empty(), result.predicates,
          [&](std::size_t p) { return json_quote(third_name(recall.thirds[p])); });
  by_name("accuracy_per_entity", !recall.entities.empty(), result.entities,
          [&](std::size_t e) { return json_percent(entity_share(recall.entities[e])); });
  by_name("boxes_per_entity", !recall.entities.empty(), result.entities,
          [&](std::size_t e) { return recall.entities[e].boxes; });
  return out;
}

}  // namespace

evaluation evaluate(const dataset& data, const fs::path& predictions, std::string_view split,
                    lt::scene::protocol protocol, std::optional<lt::scene::bootstrap_options> bootstrap) {
  const data_split& truth = data.choose(split, "test");
  const auto has_true_row = [](const scene& image) {
    return std::ranges::any_of(image.graph.relations, [](const auto& r) { return r.predicate >= 0; });
  };
  if (std::ranges::none_of(truth.scenes, has_true_row)) reject(truth.source.string(), "has no relations to recall");

  evaluation result{.split = truth.name,
                    .protocol = protocol,
                    .predicates = data.names.predicates.names(),
                    .entities = data.names.entities.names(),
                    .bootstrap = bootstrap};
  const lt::label_t predicates = data.names.predicates.size();
  std::optional<lt::scene::training_statistics> training;
  if (const data_split* train = data.find("train")) {
    training.emplace();
    for (const scene& image : train->scenes) training->add(image.graph);
    for (lt::label_t p = 0; p < predicates; ++p) result.training_rows.push_back(training->count(p));
  }
  lt::scene::recall_scorer scorer(predicates, {.rules = protocol, .bootstrap = bootstrap}, std::move(training));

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

  const auto score = [&](const scene& image, const lt::scene::graph& graph) {
    scorer.add(image.graph, graph, &image - truth.scenes.data());
  };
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
             [&] { score(*image.mapped(), predicted.graph); });
  }
  if (unscored.size() == truth.scenes.size()) {
    reject(predictions.string(), "none of its images is in split \"", truth.name, "\" of ", data.path.string(),
           ": it has ids like ", json_quote(predicted.id), ", and the split like ", json_quote(truth.scenes[0].id));
  }
  for (const scene& image : truth.scenes) {
    if (unscored.contains(image.id)) score(image, {});
  }
  for (const auto table : {&vocabulary::entities, &vocabulary::predicates}) {
    const std::vector<std::string>& all = (names.*table).names();
    result.foreign_names.insert(result.foreign_names.end(), all.begin() + (data.names.*table).size(), all.end());
  }
  result.recall = scorer.report();
  if (result.recall.entity_accuracy) result.recall.entities.resize(result.entities.size());
  return result;
}

void print_evaluation(std::ostream& out, const evaluation& result) {
  const lt::scene::recall_report& recall = result.recall;
  if (recall.annotated_pairs_only) fmt::print(out, "{}.\n", annotated_pairs_note);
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
  print_intervals(out, result);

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
    if (!result.bootstrap) continue;
    for (const auto& [key, member] : bounded_figures) {
      const auto [low, high] = at.intervals.value_or(recall_intervals{}).*member;
      out += fmt::format(" \"{0}@{1}_low\": {2},\n \"{0}@{1}_high\": {3},\n", key, at.k, json_percent(low),
                         json_percent(high));
    }
  }
  out += fmt::format(" \"entity_accuracy\": {},\n", json_percent(recall.entity_accuracy));
  for (const auto& [key, count] : {std::pair{"images", recall.images},
                                   {"images_without_predictions", recall.images_without_predictions},
                                   {"images_not_in_split", result.foreign_images},
                                   {"predicates", std::ssize(result.predicates)}}) {
    out += fmt::format(" \"{}\": {},\n", key, count);
  }
  out += fmt::format(" \"annotated_pairs_only\": {},\n", recall.annotated_pairs_only);
  if (per_class) out += per_class_json(result);
  return out.replace(out.size() - 2, 2, "\n}\n");
}

void run_eval(const eval_options& options, std::ostream& out) {
  const auto bootstrap = options.bootstrap.resamples > 0 ? std::optional(options.bootstrap) : std::nullopt;
  const evaluation result =
      evaluate(load_dataset(options.data), options.predictions, options.split, options.protocol, bootstrap);
  if (options.json) {
    if (result.recall.annotated_pairs_only) warn(annotated_pairs_note);
    for (const std::string& mismatch : mismatches(result)) warn(mismatch);
    out << evaluation_json(result, options.per_class);
    return;
  }
  print_evaluation(out, result);
  if (options.per_class) print_per_class(out, result);
}

}  // namespace dt2
