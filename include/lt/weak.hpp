#pragma once

// Weak labelling: labelling functions, their votes and analysis, label models and selection. It runs on the host.

#include "lt/weak/analysis.hpp"
#include "lt/weak/factor_graph.hpp"
#include "lt/weak/functions.hpp"
#include "lt/weak/label_model.hpp"
#include "lt/weak/majority.hpp"
#include "lt/weak/pool.hpp"
#include "lt/weak/save.hpp"
#include "lt/weak/selection.hpp"
#include "lt/weak/votes.hpp"
