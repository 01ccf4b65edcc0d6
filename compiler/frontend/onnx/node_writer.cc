#include "compiler/frontend/onnx/node_writer.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<int64_t> NodeWriter::Axis(int64_t fallback) const {
  return ResolveOnnxAxis(Int("axis", fallback), input(0).rank());
}

absl::StatusOr<Array> NodeWriter::KnownInput(int index, std::string_view name) {
  if (!HasInput(index)) return InvalidError("it lacks its '", name, "'");
  if (!IsKnown(index)) {
    return UnsupportedError("'", name, "' that does not follow from shapes and small constants");
  }
  return known_.Evaluate(input(index).id);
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

absl::StatusOr<int64_t> ResolveOnnxAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidError("a tensor of rank ", rank, " has no axis ", axis);
  }
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<Ints> ResolveOnnxAxes(Ints axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    HONE_ASSIGN_OR_RETURN(axis, ResolveOnnxAxis(axis, rank));
    if (seen[axis]) return InvalidError("it names axis ", axis, " twice");
    seen[axis] = true;
  }
  return axes;
}

int64_t ExtentProduct(const Shape& shape, int64_t begin, int64_t end) {
  return ElementCount(std::span(shape).subspan(begin, end - begin));
}

std::string ListText(const Ints& values) {
  return absl::StrCat("[", absl::StrJoin(values, ","), "]");
}

}  // namespace hone
