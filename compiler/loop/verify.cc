#include "compiler/loop/verify.h"

#include <algorithm>
#include <vector>

#include "compiler/loop/statement.h"
#include "support/status.h"

namespace hone::loop {
namespace {

using enum ExprKind;

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  // `outermost` says that nothing but parallel loops is around.
  absl::Status Check(const Statement& statement, bool outermost) {
    const auto* loop = statement.As<For>();
    if (loop != nullptr) {
      HONE_RETURN_IF_ERROR(Check(loop->count));
      if (loop->kind == LoopKind::kParallel && !outermost) {
        return BugError("a parallel loop is not outermost");
      }
      if (IsTileLoop(loop->kind) && !loop->count.Is(kInt)) {
        return BugError("a tile loop has the count ", ToString(loop->count));
      }
      variables_.push_back(loop->variable);
    } else if (const auto* branch = statement.As<If>()) {
      HONE_RETURN_IF_ERROR(Check(branch->condition));
    } else if (const auto* store = statement.As<Store>()) {
      HONE_RETURN_IF_ERROR(Check(store->offset));
      HONE_RETURN_IF_ERROR(Check(store->value));
      if (!Fits(store->buffer, store->offset, store->value) ||
          kernel_.buffers[store->buffer].scope < BufferScope::kOutput) {
        return BugError("b", store->buffer, " cannot take ", ToString(store->value));
      }
    }
    for (const StatementPtr& child : Children(statement)) {
      HONE_RETURN_IF_ERROR(Check(*child, loop != nullptr && loop->kind == LoopKind::kParallel));
    }
    if (loop != nullptr) variables_.pop_back();
    return absl::OkStatus();
  }

 private:
  bool Fits(int buffer, const Expr& offset, const Expr& value) const {
    return buffer >= 0 && buffer < std::ssize(kernel_.buffers) && offset.type() == kIndexType &&
           kernel_.buffers[buffer].type == value.type() && offset.lanes() == value.lanes();
  }

  absl::Status Check(const Expr& expr) const {
    const bool is_wrong = Contains(expr, [&](const Expr& node) {
      return node.Is(kAxis) || node.Is(kAccumulator) || node.Is(kRead) ||
             (node.Is(kVariable) && std::ranges::count(variables_, node) == 0) ||
             (node.Is(kLoad) && !Fits(node.id(), node[0], node));
    });
    return is_wrong ? BugError(ToString(expr), " is ill-typed or out of scope") : absl::OkStatus();
  }

  const Kernel& kernel_;
  std::vector<Expr> variables_;
};

}  // namespace

absl::Status Verify(const Kernel& kernel) {
  for (const Phase& phase : kernel.phases) {
    HONE_RETURN_IF_ERROR(Verifier(kernel).Check(*phase.body, /*outermost=*/true));
  }
  return absl::OkStatus();
}

}  // namespace hone::loop
