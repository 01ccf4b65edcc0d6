#pragma once

#include "compiler/graph/text/dialect.h"

namespace hone::frontend {

// The operators that TVM's frontends emit, expressed through hone's own. For ParseOptions.
const Dialect& TvmDialect();

}  // namespace hone::frontend
