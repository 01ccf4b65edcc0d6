#pragma once

#include "compiler/graph/dialect.h"

namespace hone {

// The operators that TVM's frontends emit, expressed through hone's own. For ParseOptions.
const Dialect& TvmDialect();

}  // namespace hone
