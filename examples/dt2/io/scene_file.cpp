#include "dt2/io/scene_file.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "dt2/io/checks.hpp"
#include "dt2/io/json.hpp"

namespace dt2 {
namespace {

/// Ids and names are text, and a whole number stands for its digits.
std::string_view read_name(json::value v, std::string_view what, std::string& digits) {
  if (v.is_number()) {
    digits = v.is_uint64() ? std::to_string(v.get_uint64().value()) : std::to_string(json::integer(v, what));
    return digits;
  }
  const std::string_view name = json::text(v, what);
  if (name.empty()) json::fail(what, " is empty");
  if (name.find('\0') != std::string_view::npos) json::fail(what, " holds a null character");
  return name;
}

lt::label_t read_label(const json::field& v, std::string_view what, name_table& names) {
  std::string digits;
  return v.given() ? names.add(read_name(v.content, what, digits)) : lt::scene::unlabelled;
}

double read_score(const json::field& v) { return v.present ? json::number(v.content, "\"score\"") : 1; }

int read_side(const json::field& v, std::string_view what) {
  if (!v.given()) return 0;
  const std::int64_t side = json::integer(v.content, what);
  if (side < 1 || side > limits::pixels) json::fail(what, " must be from 1 to ", limits::pixels, ", not ", side);
  return static_cast<int>(side);
}

lt::scene::entity read_entity(json::value v, name_table& names) {
  const auto [box, label, score] = json::members(v, {"box", "label", "score"}, 1);
  const auto [x1, y1, x2, y2] = json::four_numbers(box.content, "\"box\"");
  return {read_label(label, "\"label\"", names), checked_box({x1, y1, x2, y2}, box.content, "x1, y1, x2, y2"),
          read_score(score)};
}

void read_distribution(json::value v, name_table& names, lt::scene::graph& graph) {
  double total = 0;
  for (const auto [name, value] : json::object(v, "\"distribution\"")) {
    const double probability = json::number(value, "a probability");
    if (name.empty() || probability < 0 || probability > 1) {
      json::fail("\"distribution\" gives ", json_quote(name), " a probability of ", probability);
    }
    graph.shares.push_back({static_cast<std::int32_t>(graph.relations.size()), names.add(name), probability});
    total += probability;
  }
  if (total == 0 || total > 1.05) json::fail("the probabilities of \"distribution\" add up to ", total, ", not 1");
}

void read_relation(json::value v, name_table& names, lt::scene::graph& graph) {
  std::int64_t ends[2] = {};
  lt::scene::relation relation;
  json::at([&] { return fmt::format("relation {}", graph.relations.size()); },
           [&] {
             const auto [subject, object, predicate, score, distribution] =
                 json::members(v, {"subject", "object", "predicate", "score", "distribution"}, 3);
             ends[0] = json::integer(subject.content, "\"subject\", a position among the entities,");
             ends[1] = json::integer(object.content, "\"object\", a position among the entities,");
             relation = {static_cast<std::int32_t>(ends[0]), read_label(predicate, "\"predicate\"", names),
                         static_cast<std::int32_t>(ends[1]), read_score(score)};
             if (distribution.given()) read_distribution(distribution.content, names, graph);
           });
  const auto count = std::ssize(graph.entities);
  for (const std::int64_t end : ends) {
    if (end < 0 || end >= count) {
      json::fail("relation ", graph.relations.size(), " names entity ", end, ", but the image has ", count,
                 count == 1 ? " entity" : " entities", end == count && count > 0 ? ", counted from 0" : "");
    }
  }
  graph.relations.push_back(relation);
}

void read_scene(json::value root, vocabulary& names, scene& out) {
  json::object(root, "each line of a scene file");
  const auto [id, entities, relations, file, width, height] =
      json::members(root, {"image", "entities", "relations", "file", "width", "height"}, 2);
  std::string digits;
  out.id = read_name(id.content, "\"image\"", digits);
  out.numeric_id = id.content.is_number();
  out.file = file.given() ? read_name(file.content, "\"file\"", digits) : "";
  out.width = read_side(width, "\"width\"");
  out.height = read_side(height, "\"height\"");
  if ((out.width == 0) != (out.height == 0)) json::fail(R"(give both "width" and "height", or neither)");

  lt::scene::graph& graph = out.graph;
  graph.entities.clear();
  graph.relations.clear();
  graph.shares.clear();
  const auto entity_list = json::list(entities.content, "\"entities\"");
  check_entity_count(entity_list.size());
  graph.entities.reserve(entity_list.size());
  for (const json::value v : entity_list) {
    graph.entities.push_back(json::at([&] { return fmt::format("entity {}", graph.entities.size()); },
                                      [&] { return read_entity(v, names.entities); }));
  }
  if (!relations.given()) return;
  const auto relation_list = json::list(relations.content, "\"relations\"");
  graph.relations.reserve(relation_list.size());
  for (const json::value v : relation_list) read_relation(v, names.predicates, graph);
}

const std::string& quoted_name(const name_table& names, lt::label_t label, std::vector<std::string>& cache) {
  while (std::ssize(cache) < names.size()) cache.push_back(json_quote(names.names()[cache.size()]));
  return cache.at(label);
}

}  // namespace

struct scene_reader::state {
  fs::path path;
  line_reader lines;
  vocabulary* names;
  json::parser parser;
  std::unordered_map<std::string, std::int64_t> first_lines;
};

scene_reader::scene_reader(const fs::path& path, vocabulary& names)
    : state_(new state{path, line_reader(path), &names}) {}

scene_reader::~scene_reader() = default;

bool scene_reader::next(scene& out) {
  state& s = *state_;
  while (auto line = s.lines.next()) {
    if (line->starts_with("\xEF\xBB\xBF")) line->remove_prefix(3);
    const std::size_t last = line->find_last_not_of(" \t\r");
    if (last == std::string_view::npos) continue;
    json::at([&] { return s.lines.place(); },
             [&] {
               if (last == 0 || line->starts_with('[')) {
                 json::fail("a scene file has one whole JSON object a line, without indentation or an enclosing list");
               }
               read_scene(s.parser.parse(*line), *s.names, out);
               out.line = s.lines.number();
               const auto [first, fresh] = s.first_lines.emplace(out.id, out.line);
               if (!fresh) json::fail("image ", json_quote(out.id), " is already on line ", first->second);
             });
    return true;
  }
  if (s.first_lines.empty()) reject(s.path.string(), "holds no scenes");
  return false;
}

std::vector<scene> read_scenes(const fs::path& path, vocabulary& names) {
  std::vector<scene> scenes;
  scene_reader reader(path, names);
  for (scene next; reader.next(next); next = {}) scenes.push_back(std::move(next));
  return scenes;
}

void scene_writer::write(const scene& image) {
  fmt::memory_buffer line;
  const fmt::appender out(line);
  const auto close_with_score = [&](double score) {
    lt::require<lt::error>(std::isfinite(score), "a score of image ", image.id, " is not finite");
    if (score != 1) fmt::format_to(out, FMT_COMPILE(",\"score\":{}"), score);
    line.push_back('}');
  };

  fmt::format_to(out, "{{\"image\":{}", image.numeric_id ? image.id : json_quote(image.id));
  if (!image.file.empty()) fmt::format_to(out, ",\"file\":{}", json_quote(image.file));
  if (image.width > 0) fmt::format_to(out, R"(,"width":{},"height":{})", image.width, image.height);
  fmt::format_to(out, ",\"entities\":[");
  for (const lt::scene::entity& entity : image.graph.entities) {
    const auto [x1, y1, x2, y2] = entity.bounds;
    lt::require<lt::error>(std::isfinite(x1 + y1 + x2 + y2), "a box of image ", image.id, " is not finite");
    line.append(std::string_view(&entity == image.graph.entities.data() ? "{" : ",{"));
    if (entity.label != lt::scene::unlabelled) {
      fmt::format_to(out, FMT_COMPILE("\"label\":{},"), quoted_name(names_->entities, entity.label, quoted_entities_));
    }
    fmt::format_to(out, FMT_COMPILE("\"box\":[{},{},{},{}]"), x1, y1, x2, y2);
    close_with_score(entity.score);
  }
  fmt::format_to(out, "],\"relations\":[");
  auto share = image.graph.shares.begin();
  for (const lt::scene::relation& relation : image.graph.relations) {
    std::string_view predicate = "null";
    if (relation.predicate != lt::scene::unlabelled) {
      predicate = quoted_name(names_->predicates, relation.predicate, quoted_predicates_);
    }
    if (&relation != image.graph.relations.data()) line.push_back(',');
    fmt::format_to(out, FMT_COMPILE("{{\"subject\":{},\"predicate\":{},\"object\":{}"), relation.subject, predicate,
                   relation.object);
    const auto first_share = share;
    for (; share != image.graph.shares.end() && share->relation == &relation - image.graph.relations.data(); ++share) {
      fmt::format_to(out, FMT_COMPILE("{}{}:{}"), share == first_share ? R"(,"distribution":{)" : ",",
                     quoted_name(names_->predicates, share->predicate, quoted_predicates_), share->probability);
    }
    if (share != first_share) line.push_back('}');
    close_with_score(relation.score);
  }
  fmt::format_to(out, "]}}\n");
  file_.write({line.data(), line.size()});
}

}  // namespace dt2
