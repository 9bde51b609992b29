#pragma once

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace lt::test {

/// A path under the folder of real data sets that LT_DATA names.
inline std::filesystem::path data_path(const std::string& name) {
  const char* root = std::getenv("LT_DATA");
  return root != nullptr ? std::filesystem::path(root) / name : std::filesystem::path();
}

/// Decorates a test so that it reports itself skipped without that data set: `*needs_data("vrd")`.
inline auto needs_data(const std::string& name) {
  return boost::unit_test::precondition([name](boost::unit_test::test_unit_id) {
    boost::test_tools::assertion_result found(std::filesystem::exists(data_path(name)));
    found.message() << "LT_DATA has no " << name;
    return found;
  });
}

}  // namespace lt::test
