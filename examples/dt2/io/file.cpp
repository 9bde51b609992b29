#include "dt2/io/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "dt2/io/error.hpp"
#include "dt2/io/limits.hpp"

namespace dt2 {
namespace {

constexpr std::size_t read_block = std::size_t{1} << 18;

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

file_handle open_input(const fs::path& path) {
  file_handle file(std::fopen(path.c_str(), "rbe"));
  if (!file) reject(path.string(), "cannot open it: ", last_system_error());
  if (fs::is_directory(path)) reject(path.string(), "is a folder, where a file is expected");
  return file;
}

bool read_more(std::FILE* file, const fs::path& path, std::size_t count, std::string& bytes) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  const std::size_t got = std::fread(bytes.data() + before, 1, count, file);
  if (std::ferror(file)) reject(path.string(), "cannot read it: ", last_system_error());
  bytes.resize(before + got);
  return got == count;
}

std::string read_file(const fs::path& path, std::size_t most) {
  const file_handle file = open_input(path);
  std::string bytes;
  while (bytes.size() < most && read_more(file.get(), path, std::min(read_block, most - bytes.size()), bytes)) {
  }
  return bytes;
}

line_reader::line_reader(fs::path path) : path_(std::move(path)), file_(open_input(path_)) {}

std::optional<std::string_view> line_reader::next() {
  ++number_;
  std::size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos && more_) {
    buffer_.erase(0, std::exchange(start_, 0));
    const std::size_t searched = buffer_.size();
    if (searched > limits::line_bytes) {
      reject(place(), "the line is longer than the limit of ", limits::line_bytes >> 20, " MiB");
    }
    more_ = read_more(file_.get(), path_, read_block, buffer_);
    end = buffer_.find('\n', searched);
  }
  if (start_ >= buffer_.size()) return std::nullopt;
  end = std::min(end, buffer_.size());
  const std::string_view line(buffer_.data() + start_, end - start_);
  start_ = end + 1;
  return line;
}

std::string line_reader::place() const { return fmt::format("{}:{}", path_.string(), number_); }

output_file::output_file(fs::path path, durability kept) : path_(std::move(path)), kept_(kept) {
  std::error_code ignored;  // Whatever went wrong shows when the file is opened.
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::is_directory(status) || !path_.has_filename()) reject(path_.string(), "is a folder, not a file to write");
  if (path_ == "/dev/stdout") {
    // Opening it by name would replace or truncate a file that the shell has redirected to.
    file_.reset(fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "wb"));
  } else if (fs::is_other(status)) {
    file_.reset(std::fopen(path_.c_str(), "wbe"));
  } else {
    if (fs::exists(status) && fs::is_symlink(path_)) path_ = fs::canonical(path_);
    fs::create_directories(path_.parent_path(), ignored);
    temporary_ = path_.parent_path() / fmt::format(".dt2-{:08x}.partial", std::random_device{}());
    file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
  }
  if (!file_) reject(path_.string(), "cannot write it: ", last_system_error());
  if (fs::is_regular_file(status) && !temporary_.empty()) fs::permissions(temporary_, status.permissions(), ignored);
}

output_file::~output_file() {
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void output_file::require_written(bool written) const {
  if (written) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path_.string() + ": cannot write it");
}

void output_file::write(std::string_view bytes) {
  require_written(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void output_file::commit(const std::function<void(const fs::path&)>& check) {
  require_written(std::fflush(file_.get()) == 0);
  require_written(temporary_.empty() || kept_ == durability::cached || fsync(fileno(file_.get())) == 0);
  require_written(std::fclose(file_.release()) == 0);
  if (temporary_.empty()) return;
  if (check) check(temporary_);
  require_written(std::rename(temporary_.c_str(), path_.c_str()) == 0);
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view bytes, durability kept) {
  output_file file(path, kept);
  file.write(bytes);
  file.commit();
}

}  // namespace dt2
