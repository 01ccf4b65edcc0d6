// What reading TVM's files needs beyond hone's own operators. compiler/frontend/relay provides it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone {

// A call with its tuples taken apart.
struct ForeignCall {
  std::string_view name;
  const Attributes& attributes;
  std::span<const Type> operands;
  // An operand's value, if it is small and follows from constants and shapes.
  absl::FunctionRef<std::optional<Array>(size_t operand)> known;
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  // It may also know one of hone's operators, and then gets the calls that hone's rule refuses.
  virtual bool Knows(std::string_view name) const = 0;
  // A dataflow function with a parameter for each operand.
  virtual absl::StatusOr<Function> Expand(const ForeignCall& call) const = 0;
  virtual absl::StatusOr<std::vector<Array>> Evaluate(const CallNode& call,
                                                      std::span<const Array> operands) const = 0;

  // A type that suits operands[missing], a constant of which nothing is known. `width` is the last
  // size of the function's declared result, or 0.
  virtual std::optional<Type> GuessOperand(const CallNode& call, std::span<const Type> operands,
                                           size_t missing, int64_t width) const = 0;
};

}  // namespace hone
