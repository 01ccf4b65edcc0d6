#include "compiler/graph/type.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/graph/text/spelling.h"
#include "support/status.h"

namespace hone {

Type::Type() : Type(Contents()) {}

Type::Type(Contents contents) {
  contents.kinds = 1U << static_cast<unsigned>(contents.kind);
  for (const Size& size : contents.sizes)
    contents.shape.push_back(size.AsInt().value_or(kOpenSize));
  contents.has_open_size = std::ranges::count(contents.shape, kOpenSize) != 0;
  contents.depth = contents.kind == Kind::kTensor ? 0 : 1;
  contents.size = std::ssize(contents.fields);
  contents.leaves = 0;
  for (const Type& field : contents.fields) {
    contents.kinds |= field.data_->kinds;
    contents.has_open_size |= field.HasOpenSize();
    contents.depth = std::max(contents.depth, field.data_->depth + 1);
    contents.size += field.data_->size;
    contents.leaves += field.LeafCount();
  }
  if (contents.kind != Kind::kTuple) contents.leaves = 1;
  data_ = std::make_shared<const Contents>(std::move(contents));
}

Type Type::Tensor(DType dtype, Sizes sizes) {
  return Type({.kind = Kind::kTensor, .dtype = dtype, .sizes = std::move(sizes)});
}

Type Type::Tuple(std::vector<Type> fields) { return Type({.fields = std::move(fields)}); }

Type Type::FunctionOf(std::vector<Type> parameters, Type result,
                      std::vector<std::string> variables) {
  parameters.push_back(std::move(result));
  return Type({.kind = Kind::kFunction,
               .fields = std::move(parameters),
               .variables = std::move(variables)});
}

Type Type::ReferenceTo(Type content) {
  return Type({.kind = Kind::kReference, .fields = {std::move(content)}});
}

Type Type::Data(std::string name, std::vector<Type> arguments) {
  return Type({.kind = Kind::kData, .fields = std::move(arguments), .name = std::move(name)});
}

Type Type::Variable(std::string name) {
  return Type({.kind = Kind::kVariable, .name = std::move(name)});
}

Type Type::Unknown(int number) { return Type({.kind = Kind::kUnknown, .number = number}); }

Type Type::MapFields(absl::FunctionRef<Type(const Type&)> change) const {
  if (fields().empty()) return *this;
  Contents contents = *data_;
  for (Type& field : contents.fields) field = change(field);
  return Type(std::move(contents));
}

std::vector<Type> Type::Leaves() const {
  if (!IsTuple()) return {*this};
  std::vector<Type> leaves;
  for (const Type& field : fields()) {
    for (Type& leaf : field.Leaves()) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

absl::Status Type::Check() const {
  if (!IsTensor()) {
    if (data_->depth <= kMaxTupleDepth && data_->size <= kMaxTupleSize) return absl::OkStatus();
    return UnsupportedError(IsTuple() ? "a tuple" : "a type", " may hold ", kMaxTupleSize,
                            " fields, nested ", kMaxTupleDepth, " deep");
  }
  if (rank() > kMaxRank) {
    return UnsupportedError("a tensor may have ", kMaxRank, " dimensions, not ", rank());
  }
  int64_t elements = 1;
  for (const int64_t dimension : shape()) {
    if (dimension < kOpenSize) return InvalidError(ToString(*this), " has a negative size");
    // An empty tensor still has strides, so its other dimensions count.
    if (dimension > kMaxElements / elements) {
      return UnsupportedError(ToString(*this), " is too large: the limit is 2^48 elements");
    }
    elements *= std::max<int64_t>(dimension, 1);
  }
  return absl::OkStatus();
}

bool operator==(const Type& a, const Type& b) {
  const auto tie = [](const Type::Contents& c) {
    return std::tie(c.kind, c.dtype, c.sizes, c.name, c.number, c.variables, c.fields);
  };
  return a.data_ == b.data_ || tie(*a.data_) == tie(*b.data_);
}

Type SubstituteVariables(const Type& type, std::span<const std::string> names,
                         std::span<const Type> types) {
  if (!type.Holds(Type::Kind::kVariable)) return type;
  if (type.kind() == Type::Kind::kVariable) {
    const auto found = std::ranges::find(names, type.name());
    return found == names.end() ? type : types[found - names.begin()];
  }
  return type.MapFields(
      [&](const Type& field) { return SubstituteVariables(field, names, types); });
}

Shape TypicalShape(Shape shape) {
  constexpr int64_t kTypicalLength = 64;
  const bool has_batch = shape.size() > 2 || (shape.size() == 2 && shape[1] == kOpenSize);
  if (has_batch && shape[0] == kOpenSize) shape[0] = 1;
  std::ranges::replace(shape, kOpenSize, kTypicalLength);
  return shape;
}

Type WithoutSymbols(const Type& type) {
  if (!type.HasOpenSize()) return type;
  return type.IsTensor() ? Type::Tensor(type.dtype(), type.shape())
                         : type.MapFields(WithoutSymbols);
}

bool Matches(const Type& actual, const Type& declared) {
  const auto fits = [](int64_t size, int64_t wanted) {
    return size == wanted || wanted == kOpenSize;
  };
  return actual.kind() == declared.kind() && actual.dtype() == declared.dtype() &&
         std::ranges::equal(actual.shape(), declared.shape(), fits) &&
         std::ranges::equal(actual.fields(), declared.fields(), Matches);
}

std::string ToString(const Type& type) {
  const auto join = [](std::span<const Type> types) {
    return absl::StrJoin(types, ", ", [](std::string* out, const Type& t) { *out += ToString(t); });
  };
  switch (type.kind()) {
    case Type::Kind::kTuple:
      return absl::StrCat("(", join(type.fields()), type.fields().size() == 1 ? ",)" : ")");
    case Type::Kind::kFunction:
      return absl::StrCat("fn ", SpellVariables(type.variables()), "(", join(type.parameters()),
                          ") -> ", ToString(type.result()));
    case Type::Kind::kReference:
      return absl::StrCat("ref(", join(type.fields()), ")");
    case Type::Kind::kData:
    case Type::Kind::kVariable:
      return type.fields().empty() ? type.name()
                                   : absl::StrCat(type.name(), "[", join(type.fields()), "]");
    case Type::Kind::kUnknown:
      return "_";
    case Type::Kind::kTensor:
      break;
  }
  if (type.rank() == 0) return std::string(DTypeName(type.dtype()));
  const auto append = [](std::string* out, int64_t dimension) {
    *out += dimension == kOpenSize ? "?" : absl::StrCat(dimension);
  };
  return absl::StrCat("Tensor[(", absl::StrJoin(type.shape(), ", ", append), "), ",
                      DTypeName(type.dtype()), "]");
}

}  // namespace hone
