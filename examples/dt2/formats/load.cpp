// `load_dataset` and `load_split`: finds the format, runs its reader and does what all formats have in common.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "dt2/formats/format.hpp"
#include "dt2/formats/image_ids.hpp"
#include "dt2/io/json.hpp"
#include "dt2/io/progress.hpp"

namespace dt2 {
namespace {

struct data_format {
  content holds;
  void (*read)(data_reading&);
};

/// The first that a folder has is read.
constexpr data_format data_formats[] = {{content::vg150, read_vg150},
                                        {content::open_psg, read_open_psg},
                                        {content::vrd, read_vrd},
                                        {content::gqa, read_gqa},
                                        {content::visual_genome, read_visual_genome},
                                        {content::open_images, read_open_images},
                                        {content::scenes, read_scene_files},
                                        {content::coco, read_coco},
                                        {content::coco_results, read_coco_results}};

/// A folder's scene files: those named for splits, or else the only one.
std::vector<fs::path> scene_files_in(const data_reading& reading) {
  std::vector<fs::path> files;
  for (const char* name : {"train.jsonl", "val.jsonl", "test.jsonl", "all.jsonl"}) {
    if (fs::exists(fs::symlink_status(reading.folder / name))) files.push_back(reading.folder / name);
  }
  if (!files.empty() || !reading.surveyed) return files;
  for (const auto& [path, holds] : *reading.surveyed) {
    if (holds == content::coco) return {};
    if (path.extension() == ".jsonl") files.push_back(path);
  }
  if (files.size() > 1) files.clear();
  return files;
}

void read_folder(data_reading& reading) {
  if (fs::exists(reading.folder / "train.jsonl")) {
    reading.files = scene_files_in(reading);
    read_scene_files(reading);
    return;
  }
  reading.surveyed = survey(reading.folder);
  const data_format* chosen = nullptr;
  for (const data_format& format : data_formats) {
    const bool scenes = format.holds == content::scenes;
    const std::vector<fs::path> files = scenes ? scene_files_in(reading) : reading.beside(format.holds);
    if (files.empty()) continue;
    if (chosen == nullptr) {
      chosen = &format;
      reading.files = files;
    } else if (format.holds != content::coco_results && (!scenes || files.front().stem() == "test")) {
      warn(fmt::format("reading {}, and not {}, which is in another format", reading.files.front().string(),
                       files.front().string()));
    }
  }
  if (chosen == nullptr) {
    const std::vector<fs::path> others = reading.beside(content::unknown);
    reject(reading.folder.string(),
           "no data set here: expected scene files (train.jsonl, val.jsonl, test.jsonl), or the annotations of "
           "Stanford VRD, VG150, Visual Genome, GQA, OpenPSG, Open Images or COCO",
           others.empty() ? "" : "; " + others.front().string() + " is none of these");
  }
  chosen->read(reading);
}

void read_lone_file(data_reading& reading) {
  const fs::path& path = reading.where.path;
  // A pipe can be read only once, so it is taken for a scene file unseen.
  const content holds = fs::is_regular_file(path) ? content_of(path) : content::scenes;
  if (holds == content::unknown) {
    const std::string magic = read_file(path, 4);
    if (magic == "PK\3\4" || magic.starts_with("\x1F\x8B")) reject(path.string(), "is an archive; unpack it first");
  }
  if (holds == content::coco_relations) {
    reading.files = reading.beside(content::coco);
    if (reading.files.empty()) reject(path.string(), "these relations need their COCO files in the same folder");
    reading.lone = false;
    read_coco(reading);
    return;
  }
  const data_format* format =
      std::ranges::find(data_formats, holds == content::unknown ? content::scenes : holds, &data_format::holds);
  if (format == std::end(data_formats)) {
    reject(path.string(), "lists ", holds == content::image_data ? "images" : "classes",
           ", and holds no annotations; give the data set's folder, or its file of annotations");
  }
  reading.files = {path};
  format->read(reading);
}

void require_distinct_images(const data_split& split) {
  if (split.scenes.empty()) reject(split.source.string(), "holds no images");
  if (split.scenes.front().line > 0) return;  // A scene file's reader has seen to it.
  if (const auto id = image_ids(split).repeated())
    reject(split.source.string(), "image ", json_quote(*id), " is listed twice");
}

void warn_of_repairs(const data_split& split) {
  std::string list;
  for (const findings::kind& kind : split.repairs.kinds) {
    if (kind.count > 0) list += fmt::format("{}{}: {}", list.empty() ? "" : "; ", in_words(kind.key), kind.count);
  }
  if (!list.empty()) warn(fmt::format("{}, split {}: {}", split.source.string(), split.name, list));
}

void read_data(data_reading& reading) {
  const auto& [path, images] = reading.where;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject(path.string(), "cannot open it: ", error.message());
  if (!images.empty() && !fs::is_directory(images, error)) reject(images.string(), "--images must name a folder");
  reading.data.path = path;
  reading.lone = !fs::is_directory(status);
  reading.folder = reading.lone ? path.parent_path() : path;
  (reading.lone ? read_lone_file : read_folder)(reading);
  for (data_split& split : reading.data.splits) {
    require_distinct_images(split);
    split.inputs = reading.files;
    split.inputs.insert(split.inputs.end(), reading.companions.begin(), reading.companions.end());
  }
  for (const data_split& split : reading.data.splits) warn_of_repairs(split);
}

/// Sorts `table`, and gives the new label of each old one.
std::vector<lt::label_t> sort_names(name_table& table) {
  std::vector<std::string> names = table.names();
  std::ranges::sort(names);
  name_table sorted(names);
  std::vector<lt::label_t> labels(names.size());
  std::ranges::transform(table.names(), labels.begin(), [&](const std::string& name) { return sorted.find(name); });
  table = std::move(sorted);
  return labels;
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

}  // namespace

dataset load_dataset(const data_location& where) {
  data_reading reading{where};
  read_data(reading);
  dataset& data = reading.data;
  if (!reading.classes_listed) {
    const label_map sorted{sort_names(data.names.entities), sort_names(data.names.predicates)};
    for (data_split& split : data.splits) {
      for (scene& image : split.scenes) sorted.apply(image.graph);
    }
    warn_of_lookalikes(data.names.entities, where.path);
    warn_of_lookalikes(data.names.predicates, where.path);
  }
  return std::move(data);
}

data_split load_split(const data_location& where, std::string_view requested, std::string_view usual,
                      vocabulary& names) {
  data_reading reading{where};
  reading.choose = [&](std::span<const std::string> found) {
    return choose_split(found, where.path, requested, usual);
  };
  reading.data.names = names;
  read_data(reading);
  names = std::move(reading.data.names);
  return std::move(reading.data.splits.front());
}

}  // namespace dt2
