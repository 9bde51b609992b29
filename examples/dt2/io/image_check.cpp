#include "dt2/io/image_check.hpp"

#include <fmt/format.h>

namespace dt2 {

image_problems check_images(const data_split& split) {
  image_problems problems;
  for (const scene& image : split.scenes) {
    const fs::path path = split.image_path(image);
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
      if (problems.missing++ == 0) problems.first_missing = path;
      continue;
    }
    try {
      if (auto message = size_mismatch(split, image, read_image_size(path))) problems.wrong_size.push_back(*message);
    } catch (const input_error& error) {
      problems.unreadable.emplace_back(error.what());
    }
  }
  return problems;
}

std::optional<std::string> size_mismatch(const data_split& split, const scene& image, image_size actual) {
  if (image.width == 0 || actual == image_size{image.width, image.height}) return std::nullopt;
  const bool turned = actual == image_size{image.height, image.width};
  return fmt::format("{}: the recorded size is {} x {}, but {} is {} x {}{}", split.place(image), image.width,
                     image.height, split.image_path(image).string(), actual.width, actual.height,
                     turned ? " when upright; boxes must follow its EXIF orientation" : "");
}

}  // namespace dt2
