#pragma once

// What every command must see to before it writes.

#include <span>
#include <string>

#include "dt2/io/dataset.hpp"

namespace dt2 {

/// @throws input_error if one of the `outputs` is, under any name, a file among the `inputs`.
void protect_inputs(std::span<const fs::path> outputs, std::span<const fs::path> inputs);

/// What goes before a path in `folder` so that the scene file `out` can name it: nothing, or text that ends in "/". A
/// pipe has no place, and gets the whole path. @throws input_error if that is not UTF-8.
std::string way_from(const fs::path& out, const fs::path& folder);

/// Gives each scene the path that leads to its image from the scene file `out`.
void lead_to_images(data_split& split, const fs::path& out);

}  // namespace dt2
