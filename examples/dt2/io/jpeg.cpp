// JPEG through the libjpeg interface, which, unlike TurboJPEG's, tells one kind of warning from another.

#include <libexif/exif-data.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include <jpeglib.h>
// After jpeglib.h, which decides the numbers of the messages.
#include <jerror.h>

#include "dt2/io/codecs.hpp"
#include "dt2/io/error.hpp"

namespace dt2 {
namespace {

class jpeg_decoder {
 public:
  jpeg_decompress_struct info{};

  explicit jpeg_decoder(const fs::path& path) : path_(&path) {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = [](j_common_ptr common, int level) {
      // libjpeg only warns of missing or damaged data, and paints it grey. These oddities leave the pixels intact.
      const int code = common->err->msg_code;
      const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                            code == JWRN_NOT_SEQUENTIAL;
      if (level < 0 && !harmless) stop(common);
    };
  }
  jpeg_decoder(const jpeg_decoder&) = delete;
  jpeg_decoder& operator=(const jpeg_decoder&) = delete;
  ~jpeg_decoder() { jpeg_destroy_decompress(&info); }

  /// Turns libjpeg's jump out of `calls` into an exception. They must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(escape_) != 0) reject(path_->string(), "unreadable JPEG: ", message_);
    calls();
  }

 private:
  [[noreturn]] static void stop(j_common_ptr common) {
    auto* self = static_cast<jpeg_decoder*>(common->client_data);
    common->err->format_message(common, self->message_);
    std::longjmp(self->escape_, 1);
  }

  const fs::path* path_;
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  char message_[JMSG_LENGTH_MAX] = {};
};

/// From 1, upright, to 8.
int exif_orientation(const jpeg_decompress_struct& info) {
  for (jpeg_saved_marker_ptr marker = info.marker_list; marker != nullptr; marker = marker->next) {
    if (marker->data_length < 6 || std::memcmp(marker->data, "Exif\0", 6) != 0) continue;
    const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
        exif_data_new_from_data(marker->data, marker->data_length), exif_data_unref);
    const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) continue;
    const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
    if (orientation >= 1 && orientation <= 8) return orientation;
  }
  return 1;
}

/// Puts row `y` of the stored image, in RGB or CMYK, where it belongs in the upright one.
void place_row(const std::uint8_t* row, std::int64_t y, const jpeg_decompress_struct& info, int orientation,
               rgb_image& image) {
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  const bool mirror_y = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  const std::int64_t width = image.width;
  const std::int64_t right = mirror_x ? -1 : 1;
  const std::int64_t down = mirror_y ? -width : width;
  const std::int64_t origin = (mirror_x ? width - 1 : 0) + (mirror_y ? (image.height - 1) * width : 0);
  const bool transposed = orientation >= 5;
  const std::int64_t step = transposed ? down : right;
  const std::int64_t start = origin + y * (transposed ? right : down);
  const std::int64_t count = info.output_width;
  std::uint8_t* const pixels = image.pixels.data();
  if (info.output_components == 3) {
    for (std::int64_t x = 0; x < count; ++x) std::memcpy(pixels + 3 * (start + x * step), row + 3 * x, 3);
    return;
  }
  // CMYK files follow Adobe in storing 255 for no ink.
  for (std::int64_t x = 0; x < count; ++x) {
    for (int c = 0; c < 3; ++c) pixels[3 * (start + x * step) + c] = (row[4 * x + c] * row[4 * x + 3] + 127) / 255;
  }
}

}  // namespace

rgb_image decode_jpeg(std::FILE* file, const fs::path& path, decode what) {
  jpeg_decoder decoder(path);
  jpeg_decompress_struct& info = decoder.info;
  decoder.guarded([&] {
    jpeg_create_decompress(&info);
    jpeg_stdio_src(&info, file);
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info, TRUE);
  });
  const int orientation = exif_orientation(info);
  rgb_image image = blank_image(info.image_width, info.image_height, path, what);
  if (orientation >= 5) std::swap(image.width, image.height);
  if (what == decode::header) return image;

  info.out_color_space = info.num_components == 4 ? JCS_CMYK : JCS_RGB;
  const bool in_place = orientation == 1 && info.out_color_space == JCS_RGB;
  std::vector<std::uint8_t> scratch(std::size_t{4} * info.image_width);
  decoder.guarded([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      const std::int64_t y = info.output_scanline;
      JSAMPROW row = in_place ? &image.pixels[3 * y * image.width] : scratch.data();
      jpeg_read_scanlines(&info, &row, 1);
      if (!in_place) place_row(row, y, info, orientation, image);
    }
    jpeg_finish_decompress(&info);
  });
  return image;
}

}  // namespace dt2
