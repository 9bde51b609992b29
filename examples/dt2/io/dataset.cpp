#include "dt2/io/dataset.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <sstream>

#include "dt2/io/format.hpp"
#include "dt2/io/json.hpp"
#include "dt2/io/progress.hpp"

namespace dt2 {
namespace {

data_source open_data(const data_location& where) {
  std::error_code error;
  const fs::file_status status = fs::status(where.path, error);
  if (error) reject(where.path.string(), "cannot open it: ", error.message());
  if (!where.images.empty() && !fs::is_directory(where.images, error)) {
    reject(where.images.string(), "--images must name a folder");
  }
  // A pipe can be read only once, so it is taken for a scene file unseen.
  const std::string head = fs::is_regular_file(status) ? read_file(where.path, std::size_t{1} << 16) : "";
  for (const auto recognise : {recognise_vrd, recognise_scene_files}) {
    if (auto source = recognise(where, head)) return *std::move(source);
  }
  reject(where.path.string(),
         "no data set here: expected scene files (train.jsonl, val.jsonl, test.jsonl) or Stanford VRD "
         "(annotations_train.json, annotations_test.json)");
}

template <class Split>
const Split& choose_split(const std::vector<Split>& splits, const fs::path& path, std::string_view requested,
                          std::string_view usual) {
  const std::string_view wanted = requested.empty() ? usual : requested;
  if (const auto found = std::ranges::find(splits, wanted, &Split::name); found != splits.end()) return *found;
  if (requested.empty() && splits.size() == 1) return splits.front();
  std::vector<std::string_view> names(splits.size());
  std::ranges::transform(splits, names.begin(), [](const Split& split) -> std::string_view { return split.name; });
  reject(path.string(), fmt::format("has no split \"{}\", only {}", wanted, fmt::join(names, ", ")));
}

name_table sorted_names(const name_table& table) {
  std::vector<std::string> names = table.names();
  std::ranges::sort(names);
  return name_table(names);
}

/// Names that differ only in ASCII case, spaces or separators are distinct classes, but seldom meant to be.
void warn_of_lookalikes(const name_table& table, const fs::path& path) {
  std::map<std::string, std::string_view> spellings;
  std::string first;
  int count = 0;
  for (const std::string& name : table.names()) {
    std::string plain;
    for (const unsigned char c : name) {
      if (!std::isspace(c) && c != '.' && c != '_' && c != '-') plain += static_cast<char>(std::tolower(c));
    }
    const auto [other, fresh] = spellings.emplace(plain, name);
    if (!fresh && count++ == 0) first = json_quote(other->second) + " and " + json_quote(name);
  }
  if (count == 0) return;
  warn(fmt::format("{}: {} look alike, but count as two classes{}", path.string(), first,
                   count > 1 ? fmt::format("; there are {} such pairs", count) : ""));
}

/// A name outside the declared vocabulary would change what mean recall divides by, and is most often a typing error.
void require_declared(const data_split& split, const vocabulary& names, const vocabulary& declared,
                      const fs::path& declared_in) {
  for (const scene& image : split.scenes) {
    const auto check = [&](std::string_view kind, lt::label_t label, const name_table& all, const name_table& known) {
      if (label < known.size()) return;
      reject(split.place(image), kind, " ", json_quote(all[label]), " is not in ", declared_in.string());
    };
    for (const auto& e : image.graph.entities) check("label", e.label, names.entities, declared.entities);
    for (const auto& r : image.graph.relations) check("predicate", r.predicate, names.predicates, declared.predicates);
    for (const auto& s : image.graph.shares) check("predicate", s.predicate, names.predicates, declared.predicates);
  }
}

const std::string& relative_image(const scene& image) { return image.file.empty() ? image.id : image.file; }

/// Whether `--images` names the very folder that all the scenes put before their file names.
bool names_the_image_folder(const data_split& split) {
  const auto folder_of = [](const scene& image) { return fs::path(relative_image(image)).parent_path(); };
  const fs::path folder = folder_of(split.scenes.front());
  std::error_code ignored;
  return (folder.is_absolute() || !fs::is_directory(split.image_root / folder, ignored)) &&
         std::ranges::all_of(split.scenes, [&](const scene& image) { return folder_of(image) == folder; });
}

split_source scene_file_source(const fs::path& file, const fs::path& images) {
  const std::string name = split_name_of(file);
  return {name, [=](vocabulary& names) {
            data_split split{name, file, read_scenes(file, names), images.empty() ? file.parent_path() : images};
            split.flat_images = !images.empty() && names_the_image_folder(split);
            return split;
          }};
}

}  // namespace

std::string split_name_of(const fs::path& file) {
  std::string letters = file.stem().string();
  for (char& c : letters) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalpha(byte) ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  std::set<std::string> said;
  std::istringstream words(letters);
  for (std::string word; words >> word;) {
    if (word == "train" || word == "training") said.insert("train");
    if (word == "val" || word == "valid" || word == "validation") said.insert("val");
    if (word == "test" || word == "testing") said.insert("test");
  }
  return said.size() == 1 ? *said.begin() : "all";
}

std::optional<data_source> recognise_scene_files(const data_location& where, std::string_view /*head*/) {
  if (!fs::is_directory(where.path)) return data_source{{scene_file_source(where.path, where.images)}};
  data_source source;
  for (const char* name : {"train.jsonl", "val.jsonl", "test.jsonl"}) {
    const fs::path file = where.path / name;
    if (fs::exists(fs::symlink_status(file))) source.splits.push_back(scene_file_source(file, where.images));
  }
  if (source.splits.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(where.path)) {
      if (entry.path().extension() == ".jsonl") source.splits.push_back(scene_file_source(entry.path(), where.images));
    }
    if (source.splits.size() != 1) return std::nullopt;
  }
  source.declared_in = where.path / "vocabulary.json";
  if (fs::exists(source.declared_in)) source.declared = read_vocabulary(source.declared_in);
  return source;
}

fs::path data_split::image_path(const scene& image) const {
  const fs::path relative = relative_image(image);
  return image_root / (flat_images ? relative.filename() : relative);
}

std::string data_split::place(const scene& image) const {
  return image.line > 0 ? fmt::format("{}:{}", source.string(), image.line)
                        : fmt::format("{}: image {}", source.string(), json_quote(image.id));
}

const data_split* dataset::find(std::string_view name) const {
  const auto found = std::ranges::find(splits, name, &data_split::name);
  return found == splits.end() ? nullptr : &*found;
}

const data_split& dataset::choose(std::string_view requested, std::string_view usual) const {
  return choose_split(splits, path, requested, usual);
}

dataset load_dataset(const data_location& where) {
  const data_source source = open_data(where);
  dataset data{where.path, source.declared.value_or(vocabulary{})};
  for (const split_source& split : source.splits) {
    data.splits.push_back(split.read(data.names));
    if (source.declared) require_declared(data.splits.back(), data.names, *source.declared, source.declared_in);
  }
  if (!source.declared) {
    vocabulary sorted{sorted_names(data.names.entities), sorted_names(data.names.predicates)};
    for (data_split& split : data.splits) relabel(split.scenes, data.names, sorted);
    data.names = std::move(sorted);
    warn_of_lookalikes(data.names.entities, where.path);
    warn_of_lookalikes(data.names.predicates, where.path);
  }
  return data;
}

data_split load_split(const data_location& where, std::string_view requested, std::string_view usual,
                      vocabulary& names) {
  const data_source source = open_data(where);
  return choose_split(source.splits, where.path, requested, usual).read(names);
}

void relabel(std::vector<scene>& scenes, const vocabulary& from, vocabulary& to) {
  const auto move = [](lt::label_t& label, const name_table& old_names, name_table& new_names) {
    if (label != lt::scene::unlabelled) label = new_names.add(old_names[label]);
  };
  for (scene& image : scenes) {
    for (auto& entity : image.graph.entities) move(entity.label, from.entities, to.entities);
    for (auto& relation : image.graph.relations) move(relation.predicate, from.predicates, to.predicates);
    for (auto& share : image.graph.shares) move(share.predicate, from.predicates, to.predicates);
  }
}

}  // namespace dt2
