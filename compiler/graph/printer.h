#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace hone {

struct PrintOptions {
  // Without the metadata section, which holds the constants, the text is only for reading.
  bool metadata = true;
};

// Relay text, from which ParseModule gives back an equal module.
std::string PrintModule(const Module& module, const PrintOptions& options = {});

}  // namespace hone
