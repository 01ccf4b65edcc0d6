// What an operator's definition works with.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/size_checks.h"

namespace hone::ops {

// The element types that an operand may have.
enum class Domain : uint8_t { kAny, kBooleans, kBits, kIntegers, kNumbers, kFloats };

// One call being checked and defined. Reading an attribute records it in the checked form, and an
// attribute that is never read is an error. Without a fallback, an attribute is required.
class OpCall {
 public:
  OpCall(const CallNode& node, std::span<const TensorRef> operands, WorkloadBuilder& builder,
         SizeChecks& checks)
      : node_(node), operands_(operands), builder_(builder), checks_(checks) {}

  Op op() const { return node_.op; }
  WorkloadBuilder& builder() { return builder_; }
  SizeChecks& checks() const { return checks_; }
  std::span<const TensorRef> operands() const { return operands_; }
  const TensorRef& operator[](size_t operand) const { return operands_[operand]; }
  Sizes shape(size_t operand) const;

  absl::Status ExpectType(size_t operand, Domain domain) const;
  absl::Status ExpectRank(size_t operand, int rank) const;
  absl::Status ExpectShape(size_t operand, const Sizes& expected) const;
  // Of the operands from `first` on.
  absl::Status ExpectSameType(size_t first = 0) const;

  bool Has(std::string_view name) const { return !node_.attributes[name].IsNone(); }
  // Leaves checking and recording to the caller.
  const Attribute& Raw(std::string_view name);
  absl::StatusOr<bool> Bool(std::string_view name, bool fallback);
  absl::StatusOr<int64_t> Int(std::string_view name, std::optional<int64_t> fallback = {});
  absl::StatusOr<double> Float(std::string_view name, std::optional<double> fallback = {});
  absl::StatusOr<std::string> String(std::string_view name, std::string_view fallback);
  // The first choice is the fallback.
  absl::StatusOr<std::string> Choice(std::string_view name,
                                     std::initializer_list<std::string_view> choices);
  absl::StatusOr<DType> ElementType(std::string_view name, std::optional<DType> fallback = {});
  // A bare integer is a list of one.
  absl::StatusOr<Ints> IntList(std::string_view name, std::optional<Ints> fallback = {});
  absl::StatusOr<Sizes> SizeList(std::string_view name, std::optional<Sizes> fallback = {});
  absl::StatusOr<Size> OneSize(std::string_view name, std::optional<Size> fallback = {});
  // These count negative axes from the end.
  absl::StatusOr<int> Axis(std::string_view name, int rank, std::optional<int64_t> fallback = {});
  absl::StatusOr<Ints> DistinctAxes(std::string_view name, int rank, Ints fallback);
  // Replaces an attribute's checked form. None removes it.
  void Record(std::string_view name, Attribute value) { checked_.Set(name, std::move(value)); }
  // For an attribute that only repeats what the operands say. It is checked and then removed.
  absl::Status ExpectRedundant(std::string_view name, const Attribute& actual);

  absl::Status Return(TensorRef result);
  absl::Status ReturnTuple(std::vector<TensorRef> fields);

  absl::Status ExpectAllAttributesRead() const;
  const Attributes& checked_attributes() const { return checked_; }
  const std::vector<TensorRef>& results() const { return results_; }
  bool returns_tuple() const { return returns_tuple_; }

 private:
  absl::Status Mistyped(std::string_view name, std::string_view expected) const;

  const CallNode& node_;
  std::span<const TensorRef> operands_;
  WorkloadBuilder& builder_;
  SizeChecks& checks_;
  std::vector<std::string> read_;
  Attributes checked_;
  std::vector<TensorRef> results_;
  bool returns_tuple_ = false;
};

// Checks a call, writes its stages, and returns their results through the call.
using Definition = absl::Status (*)(OpCall& call);

}  // namespace hone::ops
