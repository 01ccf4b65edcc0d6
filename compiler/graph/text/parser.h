#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/typing/type_inference.h"

namespace hone {

struct ParseOptions {
  std::string file_name = "<text>";  // For messages.
  // Sizes for the `?` dimensions of @main's parameters. Other entries are left to the caller.
  std::map<std::string, Shape> input_shapes;
  // If false, there need be no @main.
  bool must_run = true;
  const Dialect* dialect = nullptr;
  // If set, a file may lack its metadata.
  ConstantInventor invent_constant = nullptr;
};

// Reads Relay text into a verified module. An error gives the file, the line
// and the column, and shows the line. For `rule`, pass CheckCall from compiler/ops/ops.h.
absl::StatusOr<Module> ParseModule(std::string_view text, CallRule rule,
                                   const ParseOptions& options = {});

}  // namespace hone
