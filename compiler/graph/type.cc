#include "compiler/graph/type.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace hone {

Type::Type() : Type(TupleData{.fields = {}, .depth = 1, .size = 0, .leaves = 0}) {}

Type::Type(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

Type Type::Tensor(DType dtype, Shape shape) { return Type(TensorData{dtype, std::move(shape)}); }

Type Type::Tuple(std::vector<Type> fields) {
  TupleData tuple{.fields = {}, .depth = 1, .size = std::ssize(fields), .leaves = 0};
  for (const Type& field : fields) {
    tuple.leaves += field.LeafCount();
    if (const auto* inner = std::get_if<TupleData>(field.data_.get())) {
      tuple.depth = std::max(tuple.depth, inner->depth + 1);
      tuple.size += inner->size;
    }
  }
  tuple.fields = std::move(fields);
  return Type(std::move(tuple));
}

std::vector<Type> Type::Leaves() const {
  if (IsTensor()) return {*this};
  std::vector<Type> leaves;
  for (const Type& field : fields()) {
    for (Type& leaf : field.Leaves()) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

int64_t Type::LeafCount() const { return IsTensor() ? 1 : std::get<TupleData>(*data_).leaves; }

absl::Status Type::Check() const {
  if (const auto* tuple = std::get_if<TupleData>(data_.get())) {
    if (tuple->depth <= kMaxTupleDepth && tuple->size <= kMaxTupleSize) return absl::OkStatus();
    return UnsupportedError("a tuple may hold ", kMaxTupleSize, " fields, nested ", kMaxTupleDepth,
                            " deep");
  }
  if (rank() > kMaxRank) {
    return UnsupportedError("a tensor may have ", kMaxRank, " dimensions, not ", rank());
  }
  int64_t elements = 1;
  for (const int64_t dimension : shape()) {
    if (IsSymbolic(dimension)) {
      return UnsupportedError(ToString(*this), " has a dimension of unknown size");
    }
    // An empty tensor still has strides, so its other dimensions count.
    if (dimension > kMaxElements / elements) {
      return UnsupportedError(ToString(*this), " is too large: the limit is 2^48 elements");
    }
    elements *= std::max<int64_t>(dimension, 1);
  }
  return absl::OkStatus();
}

bool operator==(const Type& a, const Type& b) {
  if (a.data_ == b.data_) return true;
  if (a.IsTensor() != b.IsTensor()) return false;
  return a.IsTensor() ? a.dtype() == b.dtype() && a.shape() == b.shape() : a.fields() == b.fields();
}

std::string ToString(const Type& type) {
  if (type.IsTuple()) {
    const auto append = [](std::string* out, const Type& field) { *out += ToString(field); };
    return absl::StrCat("(", absl::StrJoin(type.fields(), ", ", append),
                        type.fields().size() == 1 ? ",)" : ")");
  }
  if (type.rank() == 0) return std::string(DTypeName(type.dtype()));
  const auto append = [](std::string* out, int64_t dimension) {
    *out += IsSymbolic(dimension) ? "?" : absl::StrCat(dimension);
  };
  return absl::StrCat("Tensor[(", absl::StrJoin(type.shape(), ", ", append), "), ",
                      DTypeName(type.dtype()), "]");
}

}  // namespace hone
