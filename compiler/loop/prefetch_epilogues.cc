#include "compiler/loop/prefetch_epilogues.h"

#include <algorithm>
#include <span>
#include <vector>

#include "compiler/loop/prefetch.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/linear_form.h"

namespace hone::loop {
namespace {

class EpiloguePrefetcher {
 public:
  EpiloguePrefetcher(const Kernel& kernel, const Target& target)
      : kernel_(kernel), target_(target) {}

  StatementPtr Rewrite(const StatementPtr& statement) const {
    if (statement == nullptr) return nullptr;
    StatementPtr inside =
        MapChildren(statement, [&](const StatementPtr& child) { return Rewrite(child); });
    if (inside == nullptr || inside->As<Block>() == nullptr) return inside;
    std::vector<StatementPtr> statements;
    for (std::span rest = Children(*inside); !rest.empty(); rest = rest.subspan(1)) {
      if (SumsInRegisters(*rest[0])) statements.push_back(RequestsFor(rest.subspan(1)));
      statements.push_back(rest[0]);
    }
    return MakeBlock(statements);
  }

 private:
  bool SumsInRegisters(const Statement& statement) const {
    if (statement.As<For>() == nullptr) return false;
    bool sums = true;
    Visit(statement, [&](const Statement& part) {
      const auto* store = part.As<Store>();
      if (store != nullptr && kernel_.buffers[store->buffer].scope != BufferScope::kRegisters)
        sums = false;
    });
    return sums;
  }

  // For what is read by the stores that come first. Asking for their own lines too gains no more.
  StatementPtr RequestsFor(std::span<const StatementPtr> statements) const {
    std::vector<StatementPtr> requests;
    for (const StatementPtr& statement : statements) {
      const auto* store = statement->As<Store>();
      if (store == nullptr) break;
      if (kernel_.buffers[store->buffer].scope == BufferScope::kRegisters) continue;
      Visit(store->value, [&](const Expr& node) {
        if (node.Is(ExprKind::kLoad)) Request(node.id(), node[0], requests);
      });
    }
    return MakeBlock(requests);
  }

  void Request(int number, const Expr& offset, std::vector<StatementPtr>& requests) const {
    const Buffer& buffer = kernel_.buffers[number];
    const int64_t bytes = ByteWidth(buffer.type);
    if (!buffer.IsArgument() || !offset.Is(ExprKind::kRamp) || offset[1] != 1 ||
        Contains(offset, [](const Expr& e) { return e.Is(ExprKind::kLoad); }) ||
        buffer.elements.AsInt().value_or(0) * bytes <= target_.l2_bytes / 2) {
      return;
    }
    const auto covers = [&](const StatementPtr& request) {
      const Prefetch& earlier = *request->As<Prefetch>();
      if (earlier.buffer != number) return false;
      const LinearForm distance = LinearForm::Of(offset[0] - earlier.offset);
      return distance.terms.empty() && distance.constant >= 0 &&
             distance.constant * bytes < kCacheLineBytes;
    };
    if (std::ranges::none_of(requests, covers)) requests.push_back(MakePrefetch(number, offset[0]));
  }

  const Kernel& kernel_;
  const Target& target_;
};

}  // namespace

Kernel PrefetchEpilogues(Kernel kernel, const Target& target) {
  const EpiloguePrefetcher prefetcher(kernel, target);
  for (Phase& phase : kernel.phases) phase.body = prefetcher.Rewrite(phase.body);
  return kernel;
}

}  // namespace hone::loop
