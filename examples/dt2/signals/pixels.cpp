#include "dt2/signals/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "dt2/signals/model_file.hpp"

namespace dt2::signals {
namespace {

constexpr int most_input_side = 2048;

lt::scene::box bounds_of(const region& pair) {
  const auto& [image, a, b] = pair;
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

int input_side(json::value v) {
  const std::int64_t side = json::integer(v, "the input's size");
  if (side < 1 || side > most_input_side) json::fail("the input's size must be from 1 to ", most_input_side);
  return static_cast<int>(side);
}

image_size input_size(json::value config) {
  const auto crop = flag(config, "do_center_crop", true) ? given(config, "crop_size") : std::nullopt;
  const json::value size = crop ? *crop : json::member(config, "size");
  if (given(size, "height")) return {input_side(json::member(size, "width")), input_side(json::member(size, "height"))};
  const int side = input_side(given(size, "shortest_edge").value_or(size));
  return {side, side};
}

std::array<double, 3> per_channel(json::value config, std::string_view key) {
  const json::value v = json::member(config, key);
  if (v.is_array() && json::list(v, key).size() != 3) json::fail(key, " must be one number or three");
  std::array<double, 3> values{};
  for (std::size_t c = 0; c < 3; ++c) values[c] = json::number(v.is_array() ? v.at(c).value_unsafe() : v, key);
  return values;
}

}  // namespace

region_reader::region_reader(const std::string& model, const hub_options& options) {
  digest_ = read_model_file(model, "preprocessor_config.json", options, [&](json::value config) {
    size_ = input_size(config);
    if (const auto number = given(config, "resample")) {
      const std::int64_t kind = json::integer(*number, "resample");
      if (kind != 2 && kind != 3) json::fail("resample must be 2 (bilinear) or 3 (bicubic), not ", kind);
      filter_ = static_cast<pixel_filter>(kind);
    }
    const auto factor = given(config, "rescale_factor");
    double scale = factor ? json::number(*factor, "rescale_factor") : 1.0 / 255;
    if (!flag(config, "do_rescale", true)) scale = 1;
    const bool normalise = flag(config, "do_normalize", true);
    const auto mean = normalise ? per_channel(config, "image_mean") : std::array{0.0, 0.0, 0.0};
    const auto deviation = normalise ? per_channel(config, "image_std") : std::array{1.0, 1.0, 1.0};
    if (scale <= 0 || std::ranges::min(deviation) <= 0) json::fail("rescale_factor and image_std must be positive");
    for (std::size_t c = 0; c < 3; ++c) {
      fill_[c] = static_cast<std::uint8_t>(std::lround(std::clamp(mean[c] / scale, 0.0, 255.0)));
      for (int byte = 0; byte < 256; ++byte) {
        normalised_[c][byte] = static_cast<float>((byte * scale - mean[c]) / deviation[c]);
      }
    }
  });
}

onnx::tensor region_reader::pixel_values(std::span<const region> regions, std::span<const std::size_t> positions) {
  std::vector<float> planes;
  planes.reserve(positions.size() * 3 * size_.height * size_.width);
  for (const std::size_t i : positions) {
    if (regions[i].image != decoded_path_) {
      decoded_ = read_image(regions[i].image);
      decoded_path_ = regions[i].image;
    }
    const rgb_image square = square_crop(decoded_, bounds_of(regions[i]), fill_, size_, filter_);
    for (std::size_t c = 0; c < 3; ++c) {
      for (std::size_t at = c; at < square.pixels.size(); at += 3) planes.push_back(normalised_[c][square.pixels[at]]);
    }
  }
  return onnx::make_tensor(std::move(planes), {std::ssize(positions), 3, size_.height, size_.width});
}

onnx::tensor region_reader::blank() const {
  return onnx::make_tensor(std::vector<float>(std::size_t{3} * size_.height * size_.width),
                           {1, 3, size_.height, size_.width});
}

std::vector<std::string> region_keys(std::span<const region> regions) {
  std::map<fs::path, std::string> digests;
  std::vector<std::string> keys;
  for (const region& each : regions) {
    std::string& digest = digests[each.image];
    if (digest.empty()) digest = content_digest(mapped_bytes(each.image).view());
    const auto [x1, y1, x2, y2] = bounds_of(each);
    keys.push_back(fmt::format("{} {} {} {} {}{}", digest, x1, y1, x2, y2, each.image.stored_pixels ? " stored" : ""));
  }
  return keys;
}

}  // namespace dt2::signals
