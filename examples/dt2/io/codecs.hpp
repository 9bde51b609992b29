#pragma once

// The decoders behind image.hpp. Each reads `file` from its start and throws an input_error that names `path`.

#include "dt2/io/image.hpp"

namespace dt2 {

enum class decode { header, pixels };

rgb_image decode_jpeg(std::FILE* file, const fs::path& path, decode what);
lt::scene::reduced_image decode_reduced_jpeg(std::FILE* file, const fs::path& path,
                                             const lt::scene::reduction_limit& limit);
rgb_image decode_png(std::FILE* file, const fs::path& path, decode what);
rgb_image decode_gif(std::FILE* file, const fs::path& path, decode what);

/// An image within the pixel limit: white, or without pixels where only the header is wanted.
rgb_image blank_image(std::int64_t width, std::int64_t height, const fs::path& path, decode what);

}  // namespace dt2
