#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace hone {

struct PrintOptions {
  // Without the metadata section, which holds the constants, the text is only for reading.
  bool metadata = true;
  // Write `let` in dataflow functions too, in the place of graph bindings.
  bool lets = false;
};

// Relay text, from which ParseModule gives back an equal module.
std::string PrintModule(const Module& module, const PrintOptions& options = {});

}  // namespace hone
