#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dt2/io/scene_file.hpp"

namespace dt2 {

/// Where data is: DATA and `--images` on the command line.
struct data_location {
  fs::path path;    ///< A folder or a file, in any known format.
  fs::path images;  ///< Empty for the place that the format implies.
};

struct data_split {
  std::string name;  ///< "train", "val", "test", or "all" for a lone file whose name says none of these.
  fs::path source;   ///< The file that the scenes came from.
  std::vector<scene> scenes;
  fs::path image_root;
  bool flat_images = false;  ///< Whether images lie right in `image_root`, without the folder that the scenes name.

  fs::path image_path(const scene& image) const;

  /// "file:line", or the file and the image's id: what `reject` takes.
  std::string place(const scene& image) const;
};

struct dataset {
  fs::path path;
  vocabulary names;  ///< The format's own or vocabulary.json; otherwise the union over the splits, in byte order.
  std::vector<data_split> splits;

  /// That split, or null.
  const data_split* find(std::string_view name) const;

  /// The `requested` split. If that is empty: the `usual` one ("train" or "test"), or else the only one.
  /// @throws input_error that lists the splits there are.
  const data_split& choose(std::string_view requested, std::string_view usual) const;
};

/// Reads every split. @throws input_error.
dataset load_dataset(const data_location& where);

/// Reads only the split that `dataset::choose` would take. Labels become positions in `names`, and a name that it
/// lacks is appended, as for `scene_reader`. A file of detections is a data set with one split.
data_split load_split(const data_location& where, std::string_view requested, std::string_view usual,
                      vocabulary& names);

/// Turns labels that are positions in `from` into positions in `to`, appending the names that it lacks.
void relabel(std::vector<scene>& scenes, const vocabulary& from, vocabulary& to);

}  // namespace dt2
