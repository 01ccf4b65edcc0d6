#pragma once

#include <string>

namespace hone::frontend {

// The text of docs/operators.md.
std::string OperatorPage();

}  // namespace hone::frontend
