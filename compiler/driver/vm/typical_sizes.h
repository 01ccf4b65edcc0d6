// Chooses the sizes that each segment's kernels are scheduled for.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/assign_symbols.h"

namespace hone::driver {

// By the names in ParameterNode::size_names.
using NamedSizes = std::map<std::string, int64_t>;

// It sees the segments in order, so that each one's inputs are as large as earlier ones made them.
class TypicalSizes {
 public:
  // With no sizes listed, it guesses.
  explicit TypicalSizes(NamedSizes listed) : listed_(std::move(listed)) {}

  absl::StatusOr<passes::SizeAssumptions> Choose(const Function& segment,
                                                 std::span<const std::string> output_names);

  // Of a value by its name as a segment's parameter.
  Shape ShapeOf(const std::string& name, const Shape& declared) const;

 private:
  NamedSizes listed_;
  std::map<std::string, Shape> shapes_;
};

}  // namespace hone::driver
