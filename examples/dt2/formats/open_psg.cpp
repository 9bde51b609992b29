// OpenPSG (Yang et al., 2022).

#include <unordered_set>

#include "dt2/formats/image_folders.hpp"
#include "dt2/formats/json_stream.hpp"

namespace dt2 {
namespace {

/// An image whose labels are still the file's numbers, since the lists of names may come after it.
struct psg_image {
  scene image;
  std::vector<std::int64_t> categories;
  std::vector<std::array<std::int64_t, 3>> triplets;
};

struct psg_file {
  std::vector<psg_image> images;
  std::map<std::string, numbered_names> lists;
  std::optional<std::unordered_set<std::string>> test_ids;

  const numbered_names& list(const std::string& key) const {
    if (!lists.contains(key)) json::fail("\"", key, "\" is missing");
    return lists.at(key);
  }
};

psg_image read_psg_image(json::value v) {
  const auto [file, annotations, relations, id, width, height] =
      json::members(v, {"file_name", "annotations", "relations", "image_id", "width", "height"}, 2);
  psg_image read;
  read_id((id.present ? id : file).content, "\"image_id\"", read.image);
  read.image.file = read_key(file.content, "\"file_name\"");
  read_size(width, height, read.image);
  json::for_items(annotations.content, "\"annotations\"", "annotation", [&](json::value annotation) {
    const auto [box, category, mode] = json::members(annotation, {"bbox", "category_id", "bbox_mode"}, 2);
    const std::int64_t kind = mode.present ? read_index(mode.content, "\"bbox_mode\"") : 0;
    if (kind != 0 && kind != 1) json::fail("\"bbox_mode\" must be 0 (corners) or 1 (corner and size), not ", kind);
    read.image.graph.entities.push_back(
        {.bounds = read_box(box.content, "\"bbox\"", kind == 0 ? box_order::corners : box_order::corner_and_size)});
    read.categories.push_back(read_index(category.content, "\"category_id\""));
    check_entity_count(read.categories.size());
  });
  if (relations.given()) {
    json::for_items(relations.content, "\"relations\"", "relation",
                    [&](json::value relation) { read.triplets.push_back(read_triplet(relation)); });
  }
  return read;
}

void read_psg_member(json::stream& in, const std::string& key, psg_file& psg) {
  if (key == "data") {
    in.items("\"data\"", "entry", [&](json::value v) { psg.images.push_back(read_psg_image(v)); });
  } else if (key == "thing_classes" || key == "stuff_classes" || key == "predicate_classes") {
    psg.lists[key] = read_numbered_names(in.read(), key);
  } else if (key == "test_image_ids") {
    auto& ids = psg.test_ids.emplace();
    in.items("\"test_image_ids\"", "test image", [&](json::value v) { ids.insert(read_key(v, "an id")); });
  } else {
    json::check_spelling(key, "test_image_ids");
    in.skip();
  }
}

}  // namespace

void read_open_psg(data_reading& reading) {
  const fs::path& file = reading.only_file();
  vocabulary& names = reading.data.names;
  psg_file psg;
  numbered_names predicate_names;
  json::stream::open(file, [&](json::stream& in) {
    in.members("the file", [&](const std::string& key) { read_psg_member(in, key, psg); });
    names.category_ids.clear();
    for (const char* key : {"thing_classes", "stuff_classes"}) {
      for (const auto& [number, name] : psg.list(key)) names.category_ids.emplace(names.category_ids.size(), name);
    }
    predicate_names = psg.list("predicate_classes");
    if (psg.images.empty()) json::fail("holds no images under \"data\"");
  });
  const class_numbers classes(names.category_ids, names.entities, "thing_classes with stuff_classes");
  const class_numbers predicates(predicate_names, names.predicates, "predicate_classes");
  reading.classes_listed = true;

  const std::string whole = split_name_of(file);
  const auto split_of = [&](const psg_image& read) -> std::string_view {
    if (!psg.test_ids) return whole;
    return psg.test_ids->contains(read.image.id) ? "test" : "train";
  };
  std::vector<std::string> present;
  std::vector<std::string_view> splits(psg.images.size());
  std::ranges::transform(psg.images, splits.begin(), split_of);
  for (const std::string_view name : {"train", "val", "test", "all"}) {
    if (std::ranges::count(splits, name) > 0) present.emplace_back(name);
  }
  for (const std::string& name : present) {
    if (!reading.wants(name, present)) continue;
    data_split& split = reading.data.splits.emplace_back(data_split{name, file});
    for (std::size_t i = 0; i < splits.size(); ++i) {
      if (splits[i] != name) continue;
      psg_image& read = psg.images[i];
      scene& image = split.scenes.emplace_back(std::move(read.image));
      json::at([&] { return split.place(image); },
               [&] {
                 for (std::size_t e = 0; e < read.categories.size(); ++e) {
                   image.graph.entities[e].label = classes(read.categories[e], "\"category_id\"");
                 }
                 for (const auto& [s, o, p] : read.triplets)
                   add_relation(split, image, s, predicates(p, "a predicate"), o);
               });
    }
    place_images(reading, split, {"coco", "images", "../coco"});
  }
}

}  // namespace dt2
