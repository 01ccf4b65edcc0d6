// Relay's operators that read or write at places that are data, or that find such places.
#include <string>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/relay/relay_call.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

ValueOr OneHot(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank() + 1, -1));
  const DType type = c.ElementType("dtype", c.operands[1].dtype());
  const ValueOr classes =
      c.AlongAxis(c.Iota(c.OpenSizes("depth", 1, 0)[0]), axis, c.x().rank() + 1);
  const ValueOr hits = c.Call(
      kEqual, {c.Cast(c.Call(kExpandDims, {c.x()}, {{"axis", axis}}), DType::kInt64), classes});
  return c.Call(kWhere, {hits, c.Cast(c.operands[1], type), c.Cast(c.operands[2], type)});
}

// The data with the axes that the coordinates index made one, and the places along that axis.
struct IndexedData {
  TypedValue data;
  TypedValue places;
};

absl::StatusOr<IndexedData> MergeIndexedAxes(RelayCall& c, int64_t first,
                                             const std::vector<ValueOr>& coordinates) {
  const Sizes& data = c.x().sizes();
  const int64_t end = first + std::ssize(coordinates);
  if (coordinates.empty() || end > c.x().rank())
    return InvalidError(ToString(c.x().type), " has no places with ", coordinates.size(),
                        " coordinates");
  ValueOr places = c.Scalar(DType::kInt64, 0);
  for (int64_t axis = first; const ValueOr& coordinate : coordinates) {
    const Size& extent = data[axis++];
    const ValueOr size = c.SizeScalar(DType::kInt64, extent);
    const Term checked =
        Term(c, coordinate).Within(-extent, extent, absl::StrCat(c.name, "'s index"));
    places = c.Call(kAdd, {c.Call(kMultiply, {places, size}),
                           c.Call(kFloorMod, {c.Cast(checked, DType::kInt64), size})});
  }
  HONE_RETURN_IF_ERROR(places.status());
  Sizes shape = data;
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), data.Product(first, end));
  HONE_ASSIGN_OR_RETURN(const TypedValue rows, c.Reshape(c.x(), shape));
  return IndexedData{rows, *places};
}

// The indices' first axis lists the coordinates. The next `batch` go with the data's first.
absl::StatusOr<IndexedData> RowsOfNd(RelayCall& c, int64_t batch) {
  const TypedValue& indices = c.operands[1];
  if (batch < 0 || batch >= indices.rank() || indices.shape()[0] < 1 ||
      indices.shape()[0] + batch > c.x().rank())
    return InvalidError(ToString(indices.type), " cannot hold places in ", ToString(c.x().type));
  std::vector<ValueOr> coordinates;
  for (int64_t k = 0; k < indices.shape()[0]; ++k)
    coordinates.push_back(c.Call(kSqueeze, {c.Slice(indices, 0, k, k + 1)}, {{"axis", 0}}));
  return MergeIndexedAxes(c, batch, coordinates);
}

ValueOr GatherNd(RelayCall& c) {
  const int64_t batch = c.Int("batch_dims", 0);
  HONE_ASSIGN_OR_RETURN(const IndexedData rows, RowsOfNd(c, batch));
  return c.Call(kTake, {rows.data, rows.places}, {{"axis", batch}, {"batch_dims", batch}});
}

ValueOr AdvancedIndex(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const IndexedData rows,
                        MergeIndexedAxes(c, 0, {c.operands.begin() + 1, c.operands.end()}));
  return c.Call(kTake, {rows.data, rows.places}, {{"axis", 0}});
}

ValueOr ScatterNd(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const IndexedData rows, RowsOfNd(c, 0));
  return ScatterRows({c, rows.data}, {c, rows.places}, {c, c.operands[2]},
                     c.String("mode", "update"))
      .Reshape(c.x().sizes());
}

ValueOr Scatter(RelayCall& c) {
  return c.Call(
      kScatter, {c.operands.begin(), c.operands.end()},
      {{"axis", c.Int("axis", 0)}, {"reduction", c.name == "scatter_add" ? "add" : "update"}});
}

ValueOr Sort(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank(), -1));
  const bool is_top = c.name == "topk";
  const Size& length = c.x().sizes()[axis];
  const Size k = is_top ? c.OpenSizes("k", 1, -kMaxElements, Ints{1})[0] : 0;
  const ValueOr order = c.Call(kArgSort, {c.x()},
                               {{"axis", axis},
                                {"is_ascend", c.Bool("is_ascend", !is_top)},
                                {"k", k.IfPositive(k, length)}});
  const std::string wanted =
      c.String("ret_type", is_top ? "both" : (c.name == "sort" ? "values" : "indices"));
  const ValueOr values = Term(c, c.x()).Gather(axis, order);
  const ValueOr indices = c.Cast(order, c.ElementType("dtype", DType::kInt32));
  if (wanted == "values" || wanted == "indices") return wanted == "values" ? values : indices;
  if (wanted != "both") return InvalidError("attribute ret_type must be both or values or indices");
  return c.Tuple({values, indices});
}

ValueOr ArgWhere(RelayCall& c) {
  return CoordinatesOf(PlacesOfNonZero({c, c.x()}), c.x().sizes()).Cast(DType::kInt32);
}

ValueOr Accumulate(RelayCall& c) {
  const bool is_product = c.name == "cumprod";
  const ValueOr data =
      c.attributes["axis"].IsNone() ? c.Reshape(c.x(), {c.x().sizes().Product()}) : c.x();
  HONE_ASSIGN_OR_RETURN(const TypedValue x, c.Cast(data, c.ElementType("dtype", c.x().dtype())));
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(x.rank(), 0));
  return RunningSum({c, x}, axis, is_product, c.Bool("exclusive", false));
}

ValueOr Trilu(RelayCall& c) {
  return Triangle({c, c.x()}, {c, c.operands[1]}, c.Bool("upper", true));
}

}  // namespace

std::vector<RelayOperator> RelayIndexing() {
  return {
      {"one_hot", OneHot, 3, "depth axis dtype"},
      {"gather_nd", GatherNd, 2, "batch_dims index_rank"},
      {"adv_index", AdvancedIndex, -1, ""},
      {"scatter", Scatter, 3, "axis"},
      {"scatter_add", Scatter, 3, "axis"},
      {"scatter_nd", ScatterNd, 3, "mode"},
      {"sort", Sort, 1, "axis is_ascend dtype"},
      {"argsort", Sort, 1, "axis is_ascend dtype"},
      {"topk", Sort, 1, "k axis ret_type is_ascend dtype"},
      {"argwhere", ArgWhere, 1, ""},
      {"cumsum", Accumulate, 1, "axis dtype exclusive"},
      {"cumprod", Accumulate, 1, "axis dtype exclusive"},
      {"trilu", Trilu, 2, "upper"},
  };
}

}  // namespace hone::frontend
