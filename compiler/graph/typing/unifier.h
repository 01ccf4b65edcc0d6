// Equations between types, solved as they come.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "compiler/graph/type.h"

namespace hone {

class Unifier {
 public:
  // If `is_gradual`, a `?` agrees with any size. If not, only with another.
  explicit Unifier(bool is_gradual) : is_gradual_(is_gradual) {}

  Type Fresh();
  // A polymorphic function's type, with a fresh unknown for each variable. Others stay as they are.
  Type Instantiate(const Type& type);

  // Makes them equal, if they can be.
  bool Unify(const Type& a, const Type& b);
  // With every solved unknown filled in.
  Type Resolve(const Type& type) { return Resolve(type, 0); }

  // Fails once a type has grown past the limits.
  const absl::Status& status() const { return status_; }

 private:
  Type Resolve(const Type& type, int depth);
  bool UnifyResolved(const Type& a, const Type& b);

  bool is_gradual_;
  std::vector<std::optional<Type>> solutions_;
  absl::Status status_;
};

}  // namespace hone
