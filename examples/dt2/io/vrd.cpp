// Stanford VRD (Lu, Krishna, Bernstein and Fei-Fei, 2016).

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "dt2/io/checks.hpp"
#include "dt2/io/format.hpp"
#include "dt2/io/json.hpp"

namespace dt2 {
namespace {

lt::label_t vrd_label(json::value v, std::string_view what, const name_table& names, std::string_view list) {
  const std::int64_t label = json::integer(v, what);
  if (label < 0 || label >= names.size())
    json::fail(what, " is ", label, ", but ", list, " has ", names.size(), " names");
  return static_cast<lt::label_t>(label);
}

/// The position of a relation's end. The format has no entity ids, so ends of equal class and box are one entity.
std::int32_t vrd_entity(json::value end, const name_table& names, std::vector<lt::scene::entity>& entities) {
  const lt::label_t label = vrd_label(json::member(end, "category"), "\"category\"", names, "objects.json");
  const json::value written = json::member(end, "bbox");
  const auto [y1, y2, x1, x2] = json::four_numbers(written, "\"bbox\"");
  const lt::scene::box bounds = checked_box({x1, y1, x2, y2}, written, "ymin, ymax, xmin, xmax");
  const auto same = [&](const lt::scene::entity& other) { return other.label == label && other.bounds == bounds; };
  const auto position = std::ranges::find_if(entities, same) - entities.begin();
  if (position == std::ssize(entities)) entities.push_back({label, bounds});
  check_entity_count(entities.size());
  return static_cast<std::int32_t>(position);
}

lt::scene::graph vrd_graph(json::value rows, const vocabulary& names) {
  lt::scene::graph graph;
  for (const json::value row : json::list(rows, "its annotation")) {
    const auto read = [&] {
      return lt::scene::relation{
          vrd_entity(json::member(row, "subject"), names.entities, graph.entities),
          vrd_label(json::member(row, "predicate"), "\"predicate\"", names.predicates, "predicates.json"),
          vrd_entity(json::member(row, "object"), names.entities, graph.entities)};
    };
    graph.relations.push_back(json::at([&] { return fmt::format("relation {}", graph.relations.size()); }, read));
  }
  return graph;
}

std::vector<scene> vrd_scenes(const fs::path& file, const vocabulary& names) {
  json::parser parser;
  std::vector<scene> scenes;
  std::unordered_set<std::string_view> seen;
  for (const auto field : json::object(parser.parse(read_file(file)), "the file")) {
    if (!seen.insert(field.key).second) json::fail("image ", json_quote(field.key), " is listed twice");
    scenes.push_back({.id = std::string(field.key),
                      .graph = json::at([&] { return "image " + json_quote(field.key); },
                                        [&] { return vrd_graph(field.value, names); })});
  }
  if (scenes.empty()) json::fail("holds no images");
  return scenes;
}

/// `base` may be the data set's folder, its sg_dataset, or the folder of this split's images.
void find_vrd_images(const fs::path& base, bool named_by_user, data_split& split) {
  const std::string folder = "sg_" + split.name + "_images";
  std::error_code ignored;
  split.image_root = base / "sg_dataset" / folder;
  if (!fs::is_directory(split.image_root, ignored)) {
    if (fs::is_directory(base / folder, ignored)) {
      split.image_root = base / folder;
    } else if (named_by_user) {
      split.image_root = base;
    } else {
      return;
    }
  }
  // The published archive has an image under another extension than its key.
  for (scene& image : split.scenes) {
    if (fs::exists(split.image_path(image), ignored)) continue;
    for (const char* extension : {".jpg", ".png", ".gif"}) {
      const fs::path other = fs::path(image.id).replace_extension(extension);
      if (fs::exists(split.image_root / other, ignored)) image.file = other.string();
    }
  }
}

name_table vrd_names(const fs::path& file) {
  if (!fs::exists(file)) reject(file.string(), "is missing; Stanford VRD annotations need this list of names");
  return name_table(from_json_list(read_file(file), file.string()), file.string());
}

}  // namespace

std::optional<data_source> recognise_vrd(const data_location& where, std::string_view head) {
  const auto has = [&](std::string_view key) { return head.find(key) != std::string_view::npos; };
  const bool is_folder = fs::is_directory(where.path);
  std::vector<fs::path> files;
  if (is_folder) {
    for (const char* name : {"annotations_train.json", "annotations_test.json"}) {
      if (fs::exists(where.path / name)) files.push_back(where.path / name);
    }
  } else if (has("\"predicate\"") && has("\"category\"") && has("\"bbox\"") && !has("\"entities\"")) {
    files.push_back(where.path);
  }
  if (files.empty()) return std::nullopt;

  const fs::path folder = is_folder ? where.path : where.path.parent_path();
  const vocabulary declared{vrd_names(folder / "objects.json"), vrd_names(folder / "predicates.json")};
  data_source source{.declared = declared, .declared_in = folder};
  for (const fs::path& file : files) {
    const auto read = [=](vocabulary& names) {
      data_split split{split_name_of(file), file,
                       json::at([&] { return file.string(); }, [&] { return vrd_scenes(file, declared); })};
      relabel(split.scenes, declared, names);
      find_vrd_images(where.images.empty() ? folder : where.images, !where.images.empty(), split);
      return split;
    };
    source.splits.push_back({split_name_of(file), read});
  }
  return source;
}

}  // namespace dt2
