#pragma once

// xtensor 0.26 sorted its headers into folders; Debian and Ubuntu ship 0.24.
#if __has_include(<xtensor/containers/xtensor.hpp>)
#include <xtensor/containers/xtensor.hpp>
#else
#include <xtensor/xtensor.hpp>
#endif
