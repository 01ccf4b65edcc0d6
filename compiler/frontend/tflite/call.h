// What an operator's converter sees of its node, and writes its meaning with. Whatever is missing
// or of the wrong kind is a Refusal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/formulas/formula_writer.h"
#include "compiler/frontend/formulas/refusal.h"
#include "compiler/frontend/tflite/model.h"

namespace hone::frontend::tflite {

using Inputs = std::vector<std::optional<TypedValue>>;

class LiteCall : public FormulaWriter {
 public:
  LiteCall(const FormulaWriter& writer, const Subgraph& subgraph, const Operation& operation,
           Inputs inputs)
      : FormulaWriter(writer),
        subgraph_(subgraph),
        operation_(operation),
        inputs_(std::move(inputs)) {}

  const std::string& op() const { return operation_.op; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(operation_.outputs.size()); }
  bool Has(int index) const { return index < input_count() && inputs_[index].has_value(); }
  Term In(int index);
  // In float32 if it is quantised, or of 16-bit floats.
  Term Real(int index);
  std::vector<Term> AllInputs();
  void SetInput(int index, const ValueOr& value) { inputs_.at(index) = Must(value); }
  const TensorInfo& input(int index) const {
    return subgraph_.tensors.at(operation_.inputs.at(index));
  }
  const TensorInfo& output(int index = 0) const {
    return subgraph_.tensors.at(operation_.outputs.at(index));
  }

  // The options, by their numbers in the schema. An enumeration or a boolean is a byte.
  int64_t Int(int field, int32_t fallback = 0) const {
    return operation_.options.Get(field, fallback);
  }
  int Byte(int field) const { return operation_.options.Get<int8_t>(field); }
  bool Flag(int field) const { return Byte(field) != 0; }
  double Float(int field) const { return operation_.options.Get<float>(field); }
  const Table& options() const { return operation_.options; }

  // The elements of an input, which must be known now, or may be left to the run.
  Ints KnownInts(int index);
  Sizes SizeList(int index);
  // Of the first input, and not negative.
  int64_t Axis(int64_t axis, int index = 0) { return Must(ResolveAxis(axis, RankOf(In(index)))); }

 private:
  const Subgraph& subgraph_;
  const Operation& operation_;
  Inputs inputs_;
};

// Applies a value of the schema's ActivationFunctionType to floats.
Term Activated(const Term& x, int activation);
// The same as bounds, which may be infinite. It refuses tanh.
std::pair<double, double> BoundsOf(int activation);

}  // namespace hone::frontend::tflite
