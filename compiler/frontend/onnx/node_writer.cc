#include "compiler/frontend/onnx/node_writer.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {

bool NodeWriter::IsKept(int input) const {
  return HasInput(input) && std::ranges::any_of(context_.kept_inputs, [&](std::string_view kept) {
           const std::string_view name = node_.inputs[input];
           const size_t star = kept.find('*');
           return star == std::string_view::npos ? name == kept
                                                 : name.starts_with(kept.substr(0, star)) &&
                                                       name.ends_with(kept.substr(star + 1));
         });
}

Term NodeWriter::In(int index) {
  return HasInput(index) ? Of(input(index)) : Of(InvalidError("it lacks input ", index));
}

absl::Status NodeWriter::ExpectRank(int index, int64_t least, std::optional<int64_t> most) const {
  if (!HasInput(index)) return absl::OkStatus();
  const int64_t rank = input(index).rank();
  if (rank >= least && rank <= most.value_or(least)) return absl::OkStatus();
  std::string range = most == kMaxRank ? " or more" : "";
  if (most && most != kMaxRank) range = absl::StrCat(" to ", *most);
  return InvalidError("input ", index, " must have rank ", least, range, ", not ", rank);
}

absl::StatusOr<int64_t> NodeWriter::Positive(std::string_view name,
                                             std::optional<int64_t> fallback) const {
  HONE_ASSIGN_OR_RETURN(const int64_t value,
                        fallback ? Int(name, *fallback) : Require<int64_t>(name));
  if (value < 1 || value > std::numeric_limits<int32_t>::max())
    return InvalidError("its ", name, " is ", value);
  return value;
}

absl::StatusOr<DType> NodeWriter::ElementType(std::string_view name, DType fallback) const {
  return Flag(name) ? DecodeOnnxType(Int(name, 0)) : fallback;
}

absl::StatusOr<int64_t> NodeWriter::Axis(int64_t fallback) const {
  return ResolveAxis(Int("axis", fallback), input(0).rank());
}

absl::StatusOr<Array> NodeWriter::KnownInput(int index, std::string_view name) {
  if (!HasInput(index)) return InvalidError("it lacks its '", name, "'");
  if (input(index).sizes().Product() == 0) return Array(input(index).dtype(), {0});
  if (!known().IsAtHand(input(index).id)) {
    return UnsupportedError("'", name, "' that does not follow from shapes and small constants");
  }
  return known().Evaluate(input(index).id);
}

absl::StatusOr<Ints> NodeWriter::KnownInts(int index, std::string_view name,
                                           std::optional<Ints> fallback) {
  if (const auto* attribute = Find<Ints>(name)) return *attribute;
  if (!HasInput(index) && fallback) return *std::move(fallback);
  HONE_ASSIGN_OR_RETURN(const Array array, KnownInput(index, name));
  if (!IsInteger(array.type())) {
    return InvalidError("its '", name, "' must be integers, not ", DTypeName(array.type()));
  }
  Ints values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) values[i] = array.GetInt(i);
  return values;
}

absl::StatusOr<Sizes> NodeWriter::SizeList(int index, std::string_view name,
                                           std::optional<Sizes> fallback) {
  if (!HasInput(index) && Find<Ints>(name) == nullptr && fallback) return *std::move(fallback);
  if (HasInput(index) && IsInteger(input(index).dtype()) && !known().IsAtHand(input(index).id)) {
    if (input(index).type.HasOpenSize())
      return UnsupportedError("'", name, "' whose length varies");
    return SizesOfTensor(input(index));
  }
  HONE_ASSIGN_OR_RETURN(const Ints values, KnownInts(index, name));
  return Sizes(values);
}

absl::StatusOr<Size> NodeWriter::OneSize(int index, std::string_view name,
                                         std::optional<Size> fallback) {
  if (const auto* attribute = Find<int64_t>(name)) return Size(*attribute);
  if (!HasInput(index) && fallback) return *fallback;
  HONE_ASSIGN_OR_RETURN(const Sizes sizes, SizeList(index, name));
  if (sizes.size() != 1)
    return InvalidError("its '", name, "' must be one integer, not ", sizes.size());
  return sizes[0];
}

Term NodeWriter::As(std::string_view op, const std::vector<ValueOr>& inputs,
                    std::vector<OnnxAttribute> attributes) {
  OnnxNode other = {
      .op = std::string(op), .outputs = {"output"}, .attributes = std::move(attributes)};
  other.attributes.insert(other.attributes.end(), node_.attributes.begin(), node_.attributes.end());
  NodeInputs values;
  for (const ValueOr& input : inputs) {
    if (!input.ok()) return Of(input);
    values.emplace_back(*input);
  }
  Context context = context_;
  context.opset = kNewestOpset;
  NodeWriter writer(*this, context, other, std::move(values));
  const ValueOr result = FindOnnxOperator(op)->convert(writer);
  return Of(result.ok() && result->type.IsTuple() ? Field(result, 0) : result);
}

absl::StatusOr<bool> Decide(NodeWriter& node, const ValueOr& condition) {
  HONE_ASSIGN_OR_RETURN(const TypedValue test, AsCondition(node, condition));
  if (const std::optional<bool> truth = KnownTruth(node, test)) return *truth;
  Decisions& decisions = node.decisions();
  if (decisions.taken < decisions.given.size()) return bool{decisions.given[decisions.taken++]};
  decisions.wanted = test;
  return RankVaries();
}

}  // namespace hone::frontend
