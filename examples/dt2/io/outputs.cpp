#include "dt2/io/outputs.hpp"

#include <set>

#include "dt2/io/json.hpp"

namespace dt2 {

void protect_inputs(std::span<const fs::path> outputs, std::span<const fs::path> inputs) {
  std::set<fs::path> replaced;
  std::error_code absent;
  for (const fs::path& output : outputs) {
    if (fs::is_regular_file(output, absent)) replaced.insert(fs::canonical(output, absent));
  }
  replaced.erase(fs::path());
  if (replaced.empty()) return;
  for (const fs::path& input : inputs) {
    if (replaced.contains(fs::canonical(input, absent))) reject(input.string(), "the output would overwrite an input");
  }
}

std::string way_from(const fs::path& out, const fs::path& folder) {
  const auto real = [](const fs::path& path) { return fs::weakly_canonical(fs::current_path() / path / "."); };
  const bool stream = out.parent_path() == "/dev" || (fs::exists(out) && !fs::is_regular_file(out));
  std::string way = stream ? real(folder) : real(folder).lexically_relative(real(out.parent_path()));
  if (!is_utf8(way)) reject(folder.string(), "a scene file cannot name a folder whose path is not UTF-8");
  if (!way.ends_with('/')) way += '/';
  return way == "./" ? "" : way;
}

void lead_to_images(data_split& split, const fs::path& out) {
  const std::string way = way_from(out, split.image_root);
  for (scene& image : split.scenes) {
    const std::string_view path = image.path().substr(split.replaced);
    image.file = path.starts_with('/') ? std::string(path) : way + std::string(path);
    if (image.file == image.id) image.file.clear();
  }
}

}  // namespace dt2
