#pragma once

// Every sampler, and the host backend.

#include "lt/backend/host.hpp"
#include "lt/sample/balanced.hpp"
#include "lt/sample/m_per_class.hpp"
#include "lt/sample/uniform.hpp"
