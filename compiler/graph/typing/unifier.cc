#include "compiler/graph/typing/unifier.h"

#include <algorithm>

#include "support/status.h"

namespace hone {
namespace {

bool Occurs(int unknown, const Type& type) {
  if (type.IsUnknown()) return type.number() == unknown;
  return type.Holds(Type::Kind::kUnknown) &&
         std::ranges::any_of(type.fields(),
                             [&](const Type& field) { return Occurs(unknown, field); });
}

}  // namespace

Type Unifier::Fresh() {
  solutions_.emplace_back();
  return Type::Unknown(static_cast<int>(solutions_.size()) - 1);
}

Type Unifier::Instantiate(const Type& type) {
  if (type.variables().empty()) return type;
  std::vector<Type> unknowns(type.variables().size());
  for (Type& unknown : unknowns) unknown = Fresh();
  const Type instance = SubstituteVariables(Resolve(type), type.variables(), unknowns);
  return Type::FunctionOf({instance.parameters().begin(), instance.parameters().end()},
                          instance.result());
}

Type Unifier::Resolve(const Type& type, int depth) {
  if (!type.Holds(Type::Kind::kUnknown) || !status_.ok()) return type;
  if (depth > kMaxTupleDepth) {
    status_ = UnsupportedError("a type may be nested ", kMaxTupleDepth, " deep");
    return type;
  }
  if (!type.IsUnknown()) {
    Type resolved = type.MapFields([&](const Type& field) { return Resolve(field, depth + 1); });
    status_.Update(resolved.Check());
    return status_.ok() ? resolved : type;
  }
  std::vector<int> chain;
  Type last = type;
  while (last.IsUnknown() && solutions_[last.number()]) {
    last = *solutions_[chain.emplace_back(last.number())];
  }
  if (!last.IsUnknown()) last = Resolve(last, depth);
  for (const int link : chain) solutions_[link] = last;
  return last;
}

bool Unifier::Unify(const Type& a, const Type& b) {
  const Type first = Resolve(a);
  const Type second = Resolve(b);
  return status_.ok() && UnifyResolved(first, second);
}

bool Unifier::UnifyResolved(const Type& a, const Type& b) {
  if (a.IsUnknown() || b.IsUnknown()) {
    if (a == b) return true;
    const int unknown = (a.IsUnknown() ? a : b).number();
    const Type& solution = a.IsUnknown() ? b : a;
    if (Occurs(unknown, solution)) return false;
    solutions_[unknown] = solution;
    return true;
  }
  const auto sizes_agree = [&](int64_t x, int64_t y) {
    return x == y || (is_gradual_ && (x == kOpenSize || y == kOpenSize));
  };
  return a.kind() == b.kind() && a.dtype() == b.dtype() && a.name() == b.name() &&
         std::ranges::equal(a.shape(), b.shape(), sizes_agree) &&
         std::ranges::equal(a.fields(), b.fields(),
                            [&](const Type& x, const Type& y) { return Unify(x, y); });
}

}  // namespace hone
