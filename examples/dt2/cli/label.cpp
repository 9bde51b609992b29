#include "dt2/cli/cli.hpp"

namespace dt2 {

void add_label(CLI::App&) {}

}  // namespace dt2
