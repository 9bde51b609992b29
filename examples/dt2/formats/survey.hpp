#pragma once

#include <string>
#include <vector>

#include "dt2/io/file.hpp"

namespace dt2 {

/// What a file of a data set holds.
enum class content {
  unknown,
  scenes,
  vrd,
  vg150,
  vg150_dictionary,
  visual_genome,  ///< relationships.json or scene_graphs.json.
  image_data,
  gqa,
  open_psg,
  open_images,
  open_images_names,
  coco,
  coco_relations,  ///< rel.json.
  coco_results,
};

/// Judges a file by its first bytes. Where those say nothing, a published file's name does, so that a damaged file is
/// reported and not passed over.
content content_of(const fs::path& file);

struct surveyed_file {
  fs::path path;
  content holds = content::unknown;
};

/// The data files in `folder`, and the COCO files in its folders for splits and annotations, by name.
std::vector<surveyed_file> survey(const fs::path& folder);

/// "train", "val" or "test" if exactly one of them is a word of the file's name, and otherwise "all".
std::string split_name_of(const fs::path& file);

}  // namespace dt2
