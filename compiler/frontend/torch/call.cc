#include "compiler/frontend/torch/call.h"

#include <algorithm>
#include <tuple>

#include "absl/base/no_destructor.h"

namespace hone::frontend::torch {
namespace {

DType OwnType(const Value& value) {
  if (value.IsTensor()) return value.computed.value_or(TypedValue()).dtype();
  if (value.kind == Value::Kind::kBool) return DType::kBool;
  return value.kind == Value::Kind::kInt ? DType::kInt64 : DType::kFloat32;
}

// Floats outrank integers. Among equals, a tensor with axes outranks one without, and that a
// number.
std::tuple<bool, bool, bool, bool> Precedence(const Value& value) {
  return {IsFloat(OwnType(value)), OwnType(value) != DType::kBool, value.IsTensor(),
          value.computed && value.computed->rank() > 0};
}

}  // namespace

const Layout& AtenCall::result() const {
  Expect(context_.result != nullptr, "its result must be a tensor");
  return *context_.result;
}

DType AtenCall::work_type() const {
  const DType type = result_type();
  if (type == DType::kBool) return DType::kInt32;
  return IsFloat(type) && ByteWidth(type) == 2 ? DType::kFloat32 : type;
}

const Value& AtenCall::operator[](std::string_view name) const {
  static const absl::NoDestructor<Value> kAbsent;
  const auto found = std::ranges::find(arguments_, name, &Arguments::value_type::first);
  return found == arguments_.end() ? *kAbsent : found->second;
}

Term AtenCall::In(const Value& tensor) {
  if (!tensor.IsTensor() || !tensor.computed) throw Refusal(InvalidError("it lacks a tensor"));
  return Of(*tensor.computed);
}

Term AtenCall::Vector() { return RankOf(self()) == 0 ? self().Unsqueeze(0) : self(); }

std::vector<Term> AtenCall::Tensors(const Value& list) {
  Expect(!list.items.empty(), "it lacks a list of tensors");
  std::vector<Term> tensors;
  for (const Value& item : list.items) tensors.push_back(In(item));
  return tensors;
}

Term AtenCall::Operand(std::string_view name, std::optional<double> fallback) {
  return !Has(name) && fallback ? Of(Scalar(work_type(), *fallback))
                                : Converted(*this, (*this)[name], work_type());
}

Size AtenCall::OneSize(std::string_view name, const std::optional<Size>& fallback) const {
  if (!Has(name) && fallback) return *fallback;
  Expect((*this)[name].IsSize(), "its '", name, "' must be an integer");
  return (*this)[name].integer;
}

Sizes AtenCall::SizeList(std::string_view name, const std::optional<Sizes>& fallback) const {
  const Value& list = (*this)[name];
  if (list.IsSize()) return {list.integer};
  if (list.items.empty() && fallback) return *fallback;
  Expect(list.kind == Value::Kind::kList && std::ranges::all_of(list.items, &Value::IsSize),
         "its '", name, "' must be integers");
  Sizes sizes;
  for (const Value& item : list.items) sizes.push_back(item.integer);
  return sizes;
}

int64_t AtenCall::Int(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = Must(FixedSize(OneSize(name, fallback), absl::StrCat("a '", name, "'")));
  return std::clamp(value, -kMaxElements, kMaxElements);
}

Ints AtenCall::IntList(std::string_view name, const std::optional<Ints>& fallback) const {
  Ints values;
  for (const Size& size : SizeList(name, fallback))
    values.push_back(std::clamp(Must(FixedSize(size, absl::StrCat("a '", name, "'"))),
                                -kMaxElements, kMaxElements));
  return values;
}

Ints AtenCall::ForEachAxis(std::string_view name, int64_t rank,
                           const std::optional<Ints>& fallback) const {
  const Ints values = IntList(name, fallback);
  Expect(values.size() == 1 || std::ssize(values) == rank, "its '", name, "' needs 1 or ", rank,
         " values");
  return values.size() == 1 ? Ints(rank, values[0]) : values;
}

double AtenCall::Float(std::string_view name, std::optional<double> fallback) const {
  const std::optional<double> number = Has(name) ? (*this)[name].KnownNumber() : fallback;
  RefuseIf(!number && Has(name), "a '", name, "' that only the run knows");
  Expect(number.has_value(), "it lacks its '", name, "'");
  return number.value_or(0);
}

std::string AtenCall::Text(std::string_view name, const std::string& fallback) const {
  return Has(name) ? (*this)[name].text : fallback;
}

int64_t AtenCall::Axis(std::string_view name, std::optional<int64_t> fallback) {
  return Must(ResolveAxis(Int(name, fallback), std::max<int64_t>(RankOf(self()), 1)));
}

Ints AtenCall::Axes(std::string_view name) {
  const int64_t rank = std::max<int64_t>(RankOf(self()), 1);
  return Must(ResolveAxes(IntList(name, FirstIntegers(rank)), rank));
}

void AtenCall::Overwrite(const Value& tensor, const Term& value) {
  Expect(tensor.tensor != nullptr, "it writes to what is no tensor");
  const TypedValue old = tensor.tensor->Read();
  tensor.tensor->Write(*this, Must(Converted(*this, value, old.dtype()).Reshape(old.sizes())));
}

TypedValue Enforce(NetworkWriter& writer, std::span<const Condition> conditions,
                   TypedValue carrier) {
  for (const auto& [holds, text, node] : conditions) {
    writer.builder().SetSources({node});
    if (const std::optional<double> known = holds.KnownNumber()) {
      Expect(*known != 0, text);
    } else {
      carrier = Must(writer.Call(Op::kCheckAll, {carrier, Converted(writer, holds, DType::kBool)},
                                 {{"what", text}}));
    }
  }
  return carrier;
}

DType CommonType(const Value& a, const Value& b) {
  if (Precedence(a) != Precedence(b)) return OwnType(Precedence(a) > Precedence(b) ? a : b);
  const DType first = OwnType(a);
  const DType second = OwnType(b);
  if (first == second || ByteWidth(first) != ByteWidth(second))
    return ByteWidth(first) > ByteWidth(second) ? first : second;
  return IsFloat(first) ? DType::kFloat32 : DType::kInt64;
}

}  // namespace hone::frontend::torch
