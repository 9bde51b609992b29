#pragma once

#include <string>

namespace dt2::labelling {

/// An English predicate as it reads after "is": "sit_on" becomes "sitting on", while "under", "parked on" and
/// "taller than" stay as they are.
std::string after_is(std::string predicate);

}  // namespace dt2::labelling
