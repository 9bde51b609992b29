#include "dt2/cli/cli.hpp"

namespace dt2 {

void add_combine(CLI::App&) {}

}  // namespace dt2
