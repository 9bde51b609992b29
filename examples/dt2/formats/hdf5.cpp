#include "dt2/formats/hdf5.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <highfive/highfive.hpp>

#include "dt2/io/json_parser.hpp"
#include "dt2/io/limits.hpp"

namespace dt2 {
namespace {

template <class Action>
auto with_hdf5_faults(std::string_view what, const Action& action) {
  try {
    return action();
  } catch (const HighFive::Exception& error) {
    json::fail(what, " (", error.what(), ")");
  }
}

HighFive::File open_hdf5(const fs::path& path) {
  // Not undone afterwards: at its exit the library would print what a damaged file kept it from closing.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return with_hdf5_faults("not a whole HDF5 file; it may be cut short or damaged",
                          [&] { return HighFive::File(path.string(), HighFive::File::ReadOnly); });
}

}  // namespace

struct hdf5_file::state {
  HighFive::File file;
  std::uintmax_t bytes;
};

hdf5_file::hdf5_file(const fs::path& path) : state_(new state{open_hdf5(path), fs::file_size(path)}) {}

hdf5_file::~hdf5_file() = default;

std::vector<double> hdf5_file::numbers(const std::string& name, std::size_t columns,
                                       std::optional<std::size_t> rows) const {
  constexpr std::size_t most_compression = 1032;  // Of deflate.
  return with_hdf5_faults("cannot read " + name + "; the file may be damaged", [&] {
    const HighFive::File& file = state_->file;
    if (!file.exist(name)) json::fail("it has no table ", name, ", so it is not a VG-SGG.h5");
    if (file.getLinkType(name) == HighFive::LinkType::External) json::fail(name, " lies in another file");
    const HighFive::DataSet table = file.getDataSet(name);
    const std::vector<std::size_t> shape = table.getDimensions();
    const std::size_t found = shape.empty() ? 0 : shape[0];
    const bool columns_fit =
        shape.size() == 2 ? shape[1] == columns : shape.size() == 1 && (columns == 1 || found == 0);
    if (!columns_fit || found != rows.value_or(found)) {
      json::fail(
          fmt::format("{} has shape {}, where {} rows of {} are expected", name, shape, rows.value_or(found), columns));
    }
    if (found > limits::hdf5_rows) json::fail(name, " has more rows than the limit of ", limits::hdf5_rows);
    if (found * columns > state_->bytes * most_compression) json::fail(name, " has more rows than the file can hold");
    std::vector<double> values(found * columns);
    if (!values.empty()) table.read_raw(values.data());
    return values;
  });
}

std::vector<std::int64_t> hdf5_file::integers(const std::string& name, std::size_t columns,
                                              std::optional<std::size_t> rows) const {
  const std::vector<double> values = numbers(name, columns, rows);
  std::vector<std::int64_t> whole(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::floor(values[i]) || std::abs(values[i]) > 0x1p53) {
      json::fail("row ", i / columns, " of ", name, " is ", values[i], ", where a whole number is expected");
    }
    whole[i] = static_cast<std::int64_t>(values[i]);
  }
  return whole;
}

}  // namespace dt2
