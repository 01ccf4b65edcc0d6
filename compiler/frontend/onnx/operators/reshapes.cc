// The operators that regroup or permute axes.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

// 0 copies the input's extent unless `allowzero` is set, and -1 takes what is left.
ValueOr Reshape(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Sizes target, node.SizeList(1, "shape"));
  if (std::ranges::any_of(target, [](const Size& size) { return size.IsAtMost(-2); }))
    return InvalidError("cannot reshape ", ListText(x.sizes()), " to ", ListText(target));
  const ValueOr result =
      node.Call(Op::kReshape, {x}, {{"newshape", target}, {"allowzero", node.Flag("allowzero")}});
  return result.ok() && result->sizes() == x.sizes() && !x.type.HasOpenSize() ? x : result;
}

ValueOr Flatten(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  int64_t axis = node.Int("axis", 1);
  if (axis != x.rank()) {
    HONE_ASSIGN_OR_RETURN(axis, node.Axis(1));
  }
  return node.Reshape(x, {x.sizes().Product(0, axis), x.sizes().Product(axis, x.rank())});
}

ValueOr Squeeze(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(1, "axes", Ints{}));
  HONE_ASSIGN_OR_RETURN(axes, ResolveAxes(axes, x.rank()));
  if (x.type.HasOpenSize()) {
    const bool takes_all = axes.empty();
    for (int64_t axis = 0; takes_all && axis < x.rank(); ++axis) {
      const Size& size = x.sizes()[axis];
      HONE_ASSIGN_OR_RETURN(
          const bool is_one,
          size.IsFixed() || size.IsAtLeast(2)
              ? size == 1
              : Decide(node, node.Of(node.SizeScalar(DType::kInt64, size)).Equals(1)));
      if (is_one) axes.push_back(axis);
    }
    return axes.empty() ? x : node.Call(Op::kSqueeze, {x}, {{"axis", axes}});
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t extent = x.shape()[axis];
    if (axes.empty() ? extent != 1 : !absl::c_linear_search(axes, axis)) {
      shape.push_back(extent);
    } else if (extent != 1) {
      return InvalidError("cannot squeeze axis ", axis, " of ", ListText(x.shape()));
    }
  }
  return node.Reshape(x, shape);
}

ValueOr Unsqueeze(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(1, "axes"));
  HONE_ASSIGN_OR_RETURN(axes, ResolveAxes(axes, x.rank() + std::ssize(axes)));
  std::ranges::sort(axes);
  Sizes shape = x.sizes();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return node.Reshape(x, shape);
}

ValueOr Transpose(NodeWriter& node) {
  Ints reversed = FirstIntegers(node.input(0).rank());
  std::ranges::reverse(reversed);
  return node.Transpose(node.input(0), node.IntList("perm", reversed));
}

absl::StatusOr<int64_t> BlockSize(NodeWriter& node) {
  constexpr int64_t kMaxBlock = 1 << 12;
  HONE_ASSIGN_OR_RETURN(const int64_t block, node.Require<int64_t>("blocksize"));
  if (node.input(0).rank() != 4) return InvalidError("its input must have rank 4");
  if (block < 1 || block > kMaxBlock) return InvalidError("its blocksize is ", block);
  return block;
}

ValueOr DepthToSpace(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t block, BlockSize(node));
  return DepthToBlocks(node, node.input(0), block, node.String("mode", "DCR") == "DCR");
}

ValueOr SpaceToDepth(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t block, BlockSize(node));
  Term stacked = node.Of(BlocksToDepth(node, node.input(0), block));
  if (!stacked.ok() || node.String("mode", "DCR") == "DCR") return stacked;
  const Sizes& shape = stacked->sizes();
  return stacked.Reshape({shape[0], block * block, node.input(0).sizes()[1], shape[2], shape[3]})
      .Transpose({0, 2, 1, 3, 4})
      .Reshape(shape);
}

}  // namespace

std::vector<OnnxOperator> OnnxReshapes() {
  return {
      {"DepthToSpace", DepthToSpace, 1, 1, {{"blocksize", kInt}, {"mode", kString, "DCR CRD"}}},
      {"Flatten", Flatten, 1, 1, {{"axis", kInt}}},
      {"Reshape", Reshape, 1, 2, {{"shape", kInts}, {"allowzero", kInt}}},
      {"SpaceToDepth", SpaceToDepth, 1, 1, {{"blocksize", kInt}, {"mode", kString, "DCR CRD"}}},
      {"Squeeze", Squeeze, 1, 2, {{"axes", kInts}}},
      {"Transpose", Transpose, 1, 1, {{"perm", kInts}}},
      {"Unsqueeze", Unsqueeze, 1, 2, {{"axes", kInts}}},
  };
}

}  // namespace hone::frontend
