#include "compiler/frontend/relay/dialect.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/relay/relay_call.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// A `dyn.` operator is its static namesake with some attributes as operands. These are their names,
// with "" for an operand that stays one.
const std::map<std::string_view, std::vector<std::string_view>>& DynamicOperators() {
  static const auto* const kOperators =
      new std::map<std::string_view, std::vector<std::string_view>>{
          {"zeros", {"shape"}},
          {"ones", {"shape"}},
          {"full", {"", "shape"}},
          {"broadcast_to", {"", "shape"}},
          {"reshape", {"", "newshape"}},
          {"tile", {"", "reps"}},
          {"squeeze", {"", "axis"}},
          {"expand_dims", {"", "axis"}},
          {"strided_slice", {"", "begin", "end", "strides"}},
          {"topk", {"", "k"}},
          {"one_hot", {"", "", "", "depth"}},
          {"nn.pad", {"", "pad_width", ""}},
          {"nn.upsampling", {"", "scale_h", "scale_w"}},
          {"nn.upsampling3d", {"", "scale_d", "scale_h", "scale_w"}},
          {"image.resize2d", {"", "size", "roi"}},
      };
  return *kOperators;
}

Attribute InShape(Attribute::List items, const Shape& shape, std::string_view name) {
  if (items.size() == 1 &&
      (shape.empty() || name == "axis" || name == "k" || name.starts_with("scale_")))
    return items[0];
  if (shape.size() != 2) return items;
  Attribute::List rows;
  for (auto row = items.begin(); row != items.end(); row += shape[1])
    rows.emplace_back(Attribute::List(row, row + shape[1]));
  return rows;
}

absl::Status TurnOperandsIntoAttributes(const ForeignCall& source, RelayCall& call) {
  const std::vector<std::string_view>& roles = DynamicOperators().at(call.name);
  if (roles.size() != call.operands.size())
    return InvalidError("it takes ", roles.size(), " operands, not ", call.operands.size());
  for (size_t i = roles.size(); i-- > 0;) {
    if (roles[i].empty()) continue;
    const TypedValue operand = call.operands[i];
    call.operands.erase(call.operands.begin() + static_cast<int64_t>(i));
    Attribute::List items;
    if (const std::optional<Array> array = source.known(i)) {
      for (int64_t k = 0; k < array->size(); ++k)
        items.push_back(IsFloat(array->type()) ? Attribute(array->GetFloat(k)) : array->GetInt(k));
    } else if (roles[i] == "roi" || roles[i].starts_with("scale_")) {
      call.run_time_floats.emplace(roles[i], operand);
      continue;
    } else {
      const absl::StatusOr<Sizes> sizes = call.SizesIn(operand);
      HONE_RETURN_IF_ERROR(At(absl::StrCat("operand ", i + 1), sizes.status()));
      items.assign(sizes->begin(), sizes->end());
    }
    call.attributes.Set(roles[i], InShape(std::move(items), operand.shape(), roles[i]));
  }
  return absl::OkStatus();
}

// squeeze or expand_dims, at axes that are known only when it runs. The rank is known even so.
ValueOr MoveUnitAxes(RelayCall& c) {
  const bool squeezes = c.name == "squeeze";
  const Attribute& given = c.attributes["axis"];
  Sizes axes =
      given.IsSize() ? Sizes{given.AsSize()} : c.OpenSizes("axis", std::ssize(given.AsList()), 0);
  const int64_t count = squeezes ? std::ssize(axes) : c.Counts("num_newaxis", 1, 0, Ints{1})[0];
  const int64_t rank = c.x().rank() + (squeezes ? -count : count);
  if (rank < 0 || rank > kMaxRank)
    return InvalidError("its result cannot have ", rank, " dimensions");
  for (Size& axis : axes) axis = (-axis).IfPositive(axis + c.x().rank() + (squeezes ? 0 : 1), axis);
  Sizes shape(rank, 1);
  Size removed = 0;
  for (int64_t from = 0; from < c.x().rank(); ++from) {
    // One that is removed has size 1, so it does no harm that the next takes its place.
    const Size to = squeezes ? from - removed : (axes[0] - from).IfPositive(from, from + count);
    for (int64_t k = 0; k < rank; ++k) shape[k] = (to - k).IfZero(c.x().sizes()[from], shape[k]);
    for (const Size& axis : axes) removed += (axis - from).IfZero(1, 0);
  }
  return c.Reshape(c.x(), shape);
}

absl::Status CheckForm(const RelayOperator& op, const RelayCall& call) {
  if (op.operands < 0 ? call.operands.empty() : std::ssize(call.operands) != op.operands) {
    return InvalidError("it takes ", op.operands < 0 ? "some" : absl::StrCat(op.operands),
                        op.operands == 1 ? " operand, not " : " operands, not ",
                        call.operands.size());
  }
  const std::set<std::string_view> names = absl::StrSplit(op.attributes, ' ');
  for (const auto& [name, value] : call.attributes) {
    if (names.contains("*") || names.contains(name)) continue;
    if (name == "in_metadata")
      return UnsupportedError("attributes in the metadata are not supported");
    return InvalidError("unknown attribute ", name, "; it takes ",
                        op.attributes.empty() ? "none" : op.attributes);
  }
  return absl::OkStatus();
}

std::optional<Shape> GuessKernel(RelayCall& call, const Type& data) {
  const absl::StatusOr<Ints> data_order =
      StandardOrder(call.attributes["data_layout"], "NC", data.rank());
  const absl::StatusOr<Ints> kernel_order =
      StandardOrder(call.attributes["kernel_layout"], "OI", data.rank());
  if (!data_order.ok() || !kernel_order.ok()) return std::nullopt;
  Ints sizes = call.Counts("kernel_size", data.rank() - 2, 1);
  sizes.insert(sizes.begin(),
               {call.Counts("channels", 1, 1)[0],
                data.shape()[(*data_order)[1]] / call.Counts("groups", 1, 1, Ints{1})[0]});
  Shape shape;
  for (const int64_t axis : InversePermutation(*kernel_order)) shape.push_back(sizes[axis]);
  return shape;
}

std::optional<Shape> GuessShape(Op op, RelayCall& call, const Type& data, int64_t width) {
  if (ops::FamilyOf(op) == ops::OpFamily::kElementwise || op == Op::kPad) return Shape();
  if (ops::FamilyOf(op) == ops::OpFamily::kConvolution) return GuessKernel(call, data);
  if (op == Op::kDense && data.rank() > 0) {
    const int64_t units = call.Int("units", width);
    return units > 0 ? std::optional(Shape{units, data.shape().back()}) : std::nullopt;
  }
  if (ops::FamilyOf(op) != ops::OpFamily::kAlongAxis &&
      ops::FamilyOf(op) != ops::OpFamily::kNormalization)
    return std::nullopt;
  const absl::StatusOr<int64_t> axis = call.Axis(data.rank(), op == Op::kLayerNorm ? -1 : 1);
  return axis.ok() ? std::optional(Shape{data.shape()[*axis]}) : std::nullopt;
}

class Tvm final : public Dialect {
 public:
  Tvm() {
    for (const auto& family : {RelayTensorOperators(), RelayIndexing(), RelayLayers(),
                               RelayQuantized(), RelayResizing()}) {
      for (const RelayOperator& op : family) operators_.emplace(op.name, op);
    }
  }

  bool Knows(std::string_view name) const override {
    return absl::ConsumePrefix(&name, "dyn.") ? DynamicOperators().contains(name)
                                              : operators_.contains(name);
  }

  absl::StatusOr<Function> Expand(const ForeignCall& source) const override {
    ops::GraphBuilder builder;
    RelayCall call(builder);
    call.name = source.name;
    call.attributes = source.attributes;
    for (const Type& type : source.operands) {
      HONE_ASSIGN_OR_RETURN(const TypedValue operand,
                            call.Parameter(absl::StrCat(call.operands.size()), type));
      call.operands.push_back(operand);
    }
    if (call.attributes.HasSymbols()) return InvalidError("its attributes must be constants");
    if (absl::ConsumePrefix(&call.name, "dyn."))
      HONE_RETURN_IF_ERROR(TurnOperandsIntoAttributes(source, call));
    const ValueOr result = Write(source, call);
    HONE_RETURN_IF_ERROR(call.status);
    HONE_RETURN_IF_ERROR(result.status());
    HONE_ASSIGN_OR_RETURN(Function function, std::move(builder).Finish(result->id));
    return RemoveUnused(std::move(function));
  }

  absl::StatusOr<std::vector<Array>> Evaluate(const CallNode& call,
                                              std::span<const Array> operands) const override {
    return interpreter::InterpretCall(call, operands);
  }

  std::optional<Type> GuessOperand(const CallNode& node, std::span<const Type> operands,
                                   size_t missing, int64_t width) const override {
    constexpr int64_t kRowsOfATable = 1024;
    if (node.op == Op::kTake && missing == 0 && width > 0)
      return Type::Tensor(DType::kFloat32, {kRowsOfATable, width});
    const bool is_symmetric = ops::FamilyOf(node.op) == ops::OpFamily::kElementwise;
    const Type& data = is_symmetric && missing + 1 < operands.size()
                           ? operands.back()
                           : operands[is_symmetric && missing > 0 ? missing - 1 : 0];
    if (!data.IsTensor() || data.HasOpenSize()) return std::nullopt;
    ops::GraphBuilder unused;
    RelayCall call(unused);
    call.attributes = node.attributes;
    const std::optional<Shape> shape = GuessShape(node.op, call, data, width);
    return shape && call.status.ok() ? std::optional(Type::Tensor(data.dtype(), *shape))
                                     : std::nullopt;
  }

 private:
  ValueOr Write(const ForeignCall& source, RelayCall& call) const {
    if ((call.name == "squeeze" || call.name == "expand_dims") && call.attributes.HasSymbols())
      return MoveUnitAxes(call);
    const auto found = operators_.find(call.name);
    if (found == operators_.end())
      return call.Call(*FindOp(call.name), {call.operands.begin(), call.operands.end()},
                       call.attributes);
    const RelayOperator& op = found->second;
    HONE_RETURN_IF_ERROR(CheckForm(op, call));
    for (size_t i = 0; op.needs_values && i < call.operands.size(); ++i)
      call.values.push_back(source.known(i));
    return op.expand(call);
  }

  std::map<std::string_view, RelayOperator> operators_;
};

}  // namespace

const Dialect& TvmDialect() {
  static const auto* const kDialect = new Tvm;
  return *kDialect;
}

}  // namespace hone::frontend
