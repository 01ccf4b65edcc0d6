// Infers and checks the types of a whole module.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/text/dialect.h"

namespace hone {

// Makes up the constant with this number in a file's missing metadata.
using ConstantInventor = std::function<absl::StatusOr<Array>(const Type& type, int64_t number)>;

// What a module with DraftNodes needs.
struct DraftContext {
  const Dialect* dialect = nullptr;
  ConstantInventor invent_constant;
  // Puts a binding's place in the text around a failure.
  std::function<absl::Status(int function, ValueId value, const absl::Status& status)> locate;
};

// Each binding's type is taken as a declaration, whose unknowns are filled in. What nothing
// constrains becomes a type parameter of its global, or else (). A `?` becomes a size, if one size
// serves all its uses. The result has no DraftNodes.
absl::StatusOr<Module> InferTypes(const Module& module, CallRule rule,
                                  const DraftContext& context = {});

}  // namespace hone
