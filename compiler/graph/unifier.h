// Equations between types, solved as they come.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "compiler/graph/type.h"

namespace hone {

class Unifier {
 public:
  Type Fresh();
  // A polymorphic function's type, with a fresh unknown for each variable. Others stay as they are.
  Type Instantiate(const Type& type);

  // Makes them equal, if they can be. A `?` agrees with any size.
  bool Unify(const Type& a, const Type& b);
  // With every solved unknown filled in.
  Type Resolve(const Type& type) { return Resolve(type, 0); }

  // Fails once a type has grown past the limits.
  const absl::Status& status() const { return status_; }

 private:
  Type Resolve(const Type& type, int depth);
  bool UnifyResolved(const Type& a, const Type& b);

  std::vector<std::optional<Type>> solutions_;
  absl::Status status_;
};

}  // namespace hone
