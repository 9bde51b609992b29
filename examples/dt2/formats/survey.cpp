#include "dt2/formats/survey.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "dt2/io/error.hpp"

namespace dt2 {
namespace {

std::string ascii_lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// The keys of the JSON value that a text starts, by their depth. The text may end anywhere.
class json_outline {
 public:
  explicit json_outline(std::string_view text) {
    int depth = 0;
    std::string_view last;
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if (c == '"') {
        const std::size_t start = ++i;
        while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
        last = text.substr(start, i - start);
      }
      if (c == ':') keys_.emplace(depth, last);
      if (c == '[' || c == '{') deepest_ = std::max(deepest_, ++depth);
      if ((c == ']' || c == '}') && --depth == 0) break;
    }
    closed_ = depth == 0;
  }

  bool closed() const { return closed_; }

  /// Whether it has values at `depth`, and only lists below its second level.
  bool lists_down_to(int depth) const { return deepest_ == depth && keys_.lower_bound({3, ""}) == keys_.end(); }

  bool any(int depth, std::initializer_list<std::string_view> keys) const {
    return std::ranges::any_of(keys, [&](std::string_view key) { return keys_.contains({depth, key}); });
  }

 private:
  std::set<std::pair<int, std::string_view>> keys_;
  int deepest_ = 0;
  bool closed_ = false;
};

content content_of_object(const json_outline& keys) {
  if (keys.any(1, {"entities"})) return keys.any(1, {"image", "relations"}) ? content::scenes : content::unknown;
  if (keys.any(1, {"idx_to_label", "label_to_idx", "idx_to_predicate", "predicate_to_idx", "object_count"})) {
    return content::vg150_dictionary;
  }
  if (keys.any(1, {"thing_classes", "predicate_classes", "test_image_ids"}) ||
      (keys.any(1, {"data"}) && keys.any(3, {"annotations", "relations", "segments_info"}))) {
    return content::open_psg;
  }
  if (keys.any(1, {"images", "annotations", "rel_annotations"}) &&
      keys.any(3, {"file_name", "category_id", "predicate_id", "width"}) && !keys.any(3, {"caption"})) {
    return content::coco;
  }
  if (keys.any(1, {"categories"}) && keys.any(3, {"id"})) return content::coco;
  if (keys.any(2, {"objects"})) return content::gqa;
  if (keys.any(3, {"predicate"}) && keys.any(4, {"category"})) return content::vrd;
  if (keys.any(1, {"rel_categories"}) || (keys.any(1, {"train", "val", "test"}) && keys.lists_down_to(4))) {
    return content::coco_relations;
  }
  return content::unknown;
}

content content_of_list(const json_outline& keys) {
  if (keys.any(2, {"relationships"}) || (keys.any(2, {"objects"}) && keys.any(4, {"object_id", "names"}))) {
    return content::visual_genome;
  }
  if (keys.any(2, {"bbox"}) && keys.any(2, {"category_id"})) return content::coco_results;
  if (keys.any(2, {"width"}) && keys.any(2, {"image_id", "id"}) && !keys.any(2, {"entities"}))
    return content::image_data;
  return content::unknown;
}

content content_of_table(std::string_view head) {
  std::string start = ascii_lower_case(std::string(head.substr(0, 4096)));
  std::erase_if(start, [](char c) { return c == ' ' || c == '_' || c == '"' || c == '\0'; });
  const auto has = [&](std::string_view word) { return start.find(word) != std::string::npos; };
  if (has("relationshiplabel")) return has("imageid") || has("xmin1") ? content::open_images : content::unknown;
  return has("/m/") && !has("imageid") ? content::open_images_names : content::unknown;
}

content content_by_name(const fs::path& file) {
  constexpr std::pair<std::string_view, content> endings[] = {{".h5", content::vg150},
                                                              {"dicts.json", content::vg150_dictionary},
                                                              {"dicts-with-attri.json", content::vg150_dictionary},
                                                              {"image_data.json", content::image_data},
                                                              {"relationships.json", content::visual_genome},
                                                              {"scene_graphs.json", content::visual_genome},
                                                              {"scenegraphs.json", content::gqa},
                                                              {"annotations_train.json", content::vrd},
                                                              {"annotations_test.json", content::vrd},
                                                              {"psg.json", content::open_psg},
                                                              {"vrd.csv", content::open_images},
                                                              {"classes.csv", content::open_images_names},
                                                              {".coco.json", content::coco},
                                                              {"/rel.json", content::coco_relations}};
  const std::string name = "/" + ascii_lower_case(file.filename());
  if (name.ends_with("classes-vrd.csv") || name.find("class-descriptions") != std::string::npos) {
    return content::open_images_names;
  }
  for (const auto& [ending, holds] : endings) {
    if (name.ends_with(ending)) return holds;
  }
  return content::unknown;
}

void survey_files(const fs::path& folder, bool nested, std::vector<surveyed_file>& found) {
  const std::set<std::string> extensions{".json", ".jsonl", ".csv", ".tsv", ".h5", ".hdf5"};
  const std::set<std::string> coco_folders{"train", "val", "valid", "validation", "test", "annotations"};
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const fs::path name = entry.path().filename();
    std::error_code ignored;
    if (name.native().starts_with('.')) continue;  // Such as the "._" twins that macOS packs into archives.
    if (extensions.contains(ascii_lower_case(name.extension())) && entry.is_regular_file(ignored)) {
      const content holds = content_of(folder / name);
      if (!nested || holds == content::coco || holds == content::coco_relations)
        found.push_back({folder / name, holds});
    } else if (!nested && coco_folders.contains(name) && entry.is_directory(ignored)) {
      survey_files(folder / name, true, found);
    }
  }
  if (error) reject(folder.string(), "cannot list it: ", error.message());
}

}  // namespace

content content_of(const fs::path& file) {
  constexpr std::size_t head_bytes = std::size_t{1} << 16;
  const std::string bytes = read_file(file, head_bytes);
  std::string_view head = bytes;
  if (head.starts_with("\x89HDF")) return content::vg150;
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  const content holds = head.starts_with('{')   ? content_of_object(json_outline(head))
                        : head.starts_with('[') ? content_of_list(json_outline(head))
                                                : content_of_table(head);
  if (holds != content::unknown) return holds;
  // Of the formats, only COCO has files that are named for nothing but their split.
  const bool broken = head.find_first_of("[{") != 0 || (bytes.size() < head_bytes && !json_outline(head).closed());
  return broken && file.filename() == split_name_of(file) + ".json" ? content::coco : content_by_name(file);
}

std::vector<surveyed_file> survey(const fs::path& folder) {
  std::vector<surveyed_file> found;
  survey_files(folder, false, found);
  std::ranges::sort(found, {}, &surveyed_file::path);
  return found;
}

std::string split_name_of(const fs::path& file) {
  std::string letters = ascii_lower_case(file.stem());
  std::ranges::replace_if(letters, [](unsigned char c) { return !std::isalpha(c); }, ' ');
  std::set<std::string> said;
  std::istringstream words(letters);
  for (std::string word; words >> word;) {
    if (word == "train" || word == "training") said.insert("train");
    if (word == "val" || word == "valid" || word == "validation") said.insert("val");
    if (word == "test" || word == "testing") said.insert("test");
  }
  return said.size() == 1 ? *said.begin() : "all";
}

}  // namespace dt2
