// What an operator's converter sees of its node, and writes its meaning with. Whatever is missing
// or of the wrong kind is a Refusal.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontend/formulas/formula_writer.h"
#include "compiler/frontend/torch/value.h"

namespace hone::frontend::torch {

using Arguments = std::vector<std::pair<std::string, Value>>;

// A boolean, and what to say if a run finds it false.
struct Condition {
  Value holds;
  std::string text;
  std::string node = {};
};

class AtenCall : public FormulaWriter {
 public:
  struct Context {
    std::string op;  // Without the marks of working in place, or of copying.
    std::string overload;
    const Layout* result = nullptr;  // The first.
    std::vector<bool> is_used;       // For each result.
    std::vector<Condition>* conditions = nullptr;
  };

  AtenCall(const FormulaWriter& writer, Context context, Arguments arguments)
      : FormulaWriter(writer), context_(std::move(context)), arguments_(std::move(arguments)) {}

  const std::string& op() const { return context_.op; }
  const std::string& overload() const { return context_.overload; }
  const Arguments& arguments() const { return arguments_; }
  size_t result_count() const { return context_.is_used.size(); }
  bool IsUsed(size_t result) const { return result < result_count() && context_.is_used[result]; }
  const Layout& result() const;
  DType result_type() const { return Must(result().type); }
  // What arithmetic that gives this result is done in.
  DType work_type() const;

  // None if it is absent.
  const Value& operator[](std::string_view name) const;
  const Value& operator[](int place) const { return arguments_.at(place).second; }
  bool Has(std::string_view name) const { return !(*this)[name].IsNone(); }

  Term In(const Value& tensor);
  Term In(std::string_view name) { return In((*this)[name]); }
  Term self() { return In((*this)[0]); }
  // The same with an axis, since PyTorch lets an operator take a scalar's axis 0.
  Term Vector();
  std::vector<Term> Tensors(const Value& list);
  // A tensor or a number in the working type.
  Term Operand(int place) { return Converted(*this, (*this)[place], work_type()); }
  Term Operand(std::string_view name, std::optional<double> fallback = {});

  Size OneSize(std::string_view name, const std::optional<Size>& fallback = {}) const;
  // One integer stands for a list of it.
  Sizes SizeList(std::string_view name, const std::optional<Sizes>& fallback = {}) const;
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  Ints IntList(std::string_view name, const std::optional<Ints>& fallback = {}) const;
  // A list with an element for each of `rank` axes, where one may stand for all.
  Ints ForEachAxis(std::string_view name, int64_t rank,
                   const std::optional<Ints>& fallback = {}) const;
  double Float(std::string_view name, std::optional<double> fallback = {}) const;
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  std::string Text(std::string_view name, const std::string& fallback = "") const;
  // Of the first argument, and not negative.
  int64_t Axis(std::string_view name, std::optional<int64_t> fallback = {});
  // The same for a list. If that is absent or empty, all.
  Ints Axes(std::string_view name = "dim");

  // `shape` full of a number, in the working type.
  Term Filled(const Sizes& shape, double number) {
    return Of(Scalar(work_type(), number)).BroadcastTo(shape);
  }

  // Changes an argument in place.
  void Overwrite(const Value& tensor, const Term& value);
  void Require(Value holds, std::string text) const {
    context_.conditions->push_back({std::move(holds), std::move(text)});
  }

 private:
  Context context_;
  Arguments arguments_;
};

// Fails now if a condition is known to be false. Otherwise `carrier` comes back, and fails the run.
TypedValue Enforce(NetworkWriter& writer, std::span<const Condition> conditions,
                   TypedValue carrier);

// The type in which PyTorch compares the two.
DType CommonType(const Value& a, const Value& b);

// An ATen operator that is just that one of hone's.
template <Op kOp>
Value OfOne(AtenCall& call) {
  return call.Operand(0).Apply(kOp);
}

}  // namespace hone::frontend::torch
