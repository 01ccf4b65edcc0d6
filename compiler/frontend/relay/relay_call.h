// What the expansion of one of Relay's operators works with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"

namespace hone::frontend {

// An attribute that is wrong, or missing with no fallback, gives a harmless value and sets
// `status`.
class RelayCall : public NetworkWriter {
 public:
  explicit RelayCall(ops::GraphBuilder& builder) : NetworkWriter(builder) {}

  int64_t Int(std::string_view attribute, std::optional<int64_t> fallback = {});
  double Float(std::string_view attribute, std::optional<double> fallback = {});
  bool Bool(std::string_view attribute, bool fallback) {
    return Int(attribute, fallback ? 1 : 0) != 0;
  }
  std::string String(std::string_view attribute, std::string_view fallback);
  DType ElementType(std::string_view attribute, DType fallback);
  // A bare integer is a list of one.
  Ints IntList(std::string_view attribute, std::optional<Ints> fallback = {});
  // One value serves for all `count`. None may be below `least`.
  Ints Counts(std::string_view attribute, int64_t count, int64_t least,
              std::optional<Ints> fallback = {});
  // The same for an attribute that a `dyn.` operator has as an operand.
  Sizes OpenSizes(std::string_view attribute, int64_t count, int64_t least,
                  std::optional<Ints> fallback = {});
  // Counts a negative one from the end.
  absl::StatusOr<int64_t> Axis(int64_t rank, std::optional<int64_t> fallback = {});

  const TypedValue& x() const { return operands[0]; }

  std::string_view name;
  Attributes attributes;
  std::vector<TypedValue> operands;
  std::vector<std::optional<Array>> values;  // Of the operands, for the operators that need them.
  // The floats of a `dyn.` operator that are known only when it runs, by their attribute.
  std::map<std::string_view, TypedValue> run_time_floats;
  absl::Status status;

 private:
  void Refuse(std::string_view attribute, std::string_view expected);
};

// Runs `body` on the first operand, which has `rank` spatial axes, in the standard layout.
ValueOr InStandardLayout(RelayCall& c, std::string_view attribute, int64_t rank,
                         absl::FunctionRef<ValueOr(const TypedValue&)> body);

struct RelayOperator {
  std::string_view name;
  ValueOr (*expand)(RelayCall& call);
  int operands;                 // -1 for one or more.
  std::string_view attributes;  // All that it takes, between spaces. "*" is any.
  bool needs_values = false;
};

std::vector<RelayOperator> RelayTensorOperators();
std::vector<RelayOperator> RelayIndexing();
std::vector<RelayOperator> RelayLayers();
std::vector<RelayOperator> RelayQuantized();
std::vector<RelayOperator> RelayResizing();

}  // namespace hone::frontend
