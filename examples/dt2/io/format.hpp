#pragma once

// What a format supplies to dataset.cpp. To add one, write its `recognise` function and list it there.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dt2/io/dataset.hpp"

namespace dt2 {

/// A split that has been found and not yet read.
struct split_source {
  std::string name;
  std::function<data_split(vocabulary&)> read;  ///< Appends the names that the vocabulary lacks.
};

struct data_source {
  std::vector<split_source> splits;
  std::optional<vocabulary> declared;  ///< The data's own list of classes, where it has one.
  fs::path declared_in;
};

/// Each gives nothing if the data is not in its format. `head` is the start of a lone file, and empty otherwise.
std::optional<data_source> recognise_vrd(const data_location& where, std::string_view head);
std::optional<data_source> recognise_scene_files(const data_location& where, std::string_view head);

/// "train", "val" or "test" if exactly one of them is a word of the file's name, and otherwise "all".
std::string split_name_of(const fs::path& file);

}  // namespace dt2
