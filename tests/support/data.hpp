#pragma once

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace lt::test {

/// A path under the folder of real data sets that LT_DATA names. The test fails if it is not there.
inline std::filesystem::path data_path(const std::string& name) {
  const char* root = std::getenv("LT_DATA");
  std::filesystem::path path = std::filesystem::path(root != nullptr ? root : "") / name;
  BOOST_REQUIRE_MESSAGE(root != nullptr && std::filesystem::exists(path), "LT_DATA has no " << name);
  return path;
}

/// Decorates a test so that it reports itself skipped unless LT_DATA is set: `*needs_data("vrd")`.
inline auto needs_data(const std::string& name) {
  return boost::unit_test::precondition([name](boost::unit_test::test_unit_id) {
    const char* root = std::getenv("LT_DATA");
    boost::test_tools::assertion_result found(root != nullptr && *root != '\0');
    found.message() << "it needs " << name << " in the folder that LT_DATA names";
    return found;
  });
}

}  // namespace lt::test
