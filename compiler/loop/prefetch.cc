// Reading guide. A *site* is an innermost loop that streams through a panel of the buffer. The full
// tiles and each tail are sites of their own, which pass through the same panel, so they share out
// the requests for the next one.
#include "compiler/loop/prefetch.h"

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone::loop {
namespace {

constexpr int64_t kMostLinesInOneStep = 16;
// How far ahead to ask where each line is read only once: enough to cover memory's latency.
constexpr int64_t kStreamingDistanceBytes = 4096;

struct Site {
  const For* loop = nullptr;
  const If* guard = nullptr;  // The innermost round it.
  Expr offset;                // Of the load.
  int64_t step = 0;           // In elements, for an iteration of `loop`.
  int64_t steps = 1;          // For one panel, over all passes.
  int64_t passes = 1;
  Expr steps_done = 0;
};

struct Panel {
  const For* outside = nullptr;  // The innermost loop in which it changes.
  Expr start;
  Expr next_start;
  std::vector<Site> sites;
};

class PanelFinder {
 public:
  explicit PanelFinder(int buffer) : buffer_(buffer) {}

  std::vector<Panel> Find(const Statement& statement) && {
    Walk(statement, nullptr);
    return std::move(panels_);
  }

 private:
  void Walk(const Statement& statement, const If* guard) {
    const auto* loop = statement.As<For>();
    if (loop == nullptr) {
      if (statement.As<If>() != nullptr) guard = statement.As<If>();
      for (const StatementPtr& child : Children(statement)) Walk(*child, guard);
      return;
    }
    if (IsTileLoop(loop->kind)) return;
    simplifier_.Assume(loop->variable, loop->count);
    loops_.push_back(loop);
    if (const Expr load = FindLoadInTile(*loop->body); load.defined()) {
      AddSite({loop, guard, load[0], StrideAlong(load[0], loop->variable).value_or(0)});
    } else {
      Walk(*loop->body, guard);
    }
    loops_.pop_back();
  }

  // A load of the buffer with only tile loops around it, at their first iteration.
  Expr FindLoadInTile(const Statement& statement) const {
    Expr found;
    if (const auto* store = statement.As<Store>()) {
      Visit(store->value, [&](const Expr& node) {
        if (node.Is(ExprKind::kLoad) && node.id() == buffer_) found = node;
      });
      return found;
    }
    const auto* loop = statement.As<For>();
    if (loop != nullptr && !IsTileLoop(loop->kind)) return found;
    for (const StatementPtr& child : Children(statement)) {
      if (!found.defined()) found = FindLoadInTile(*child);
    }
    return found.defined() && loop != nullptr ? Substitute(found, loop->variable, 0) : found;
  }

  // How far `offset` moves when the outermost `depth` loops take their next step.
  Expr NextStep(const Expr& offset, size_t depth, const Expr& after_the_last) const {
    if (depth == 0) return after_the_last;
    const For& loop = *loops_[depth - 1];
    const std::optional<int64_t> stride = StrideAlong(offset, loop.variable);
    if (!stride) return after_the_last;
    if (depth == 1) return *stride;
    return Select(Less(loop.variable + 1, loop.count), *stride,
                  NextStep(offset, depth - 1, after_the_last) - loop.variable * *stride);
  }

  // Goes outwards: through the loops that stream through the panel, then those that do so again.
  void AddSite(Site site) {
    if (site.step <= 0) return;
    Expr start = site.offset;
    for (size_t depth = loops_.size();; --depth) {
      const For* loop = depth > 0 ? loops_[depth - 1] : nullptr;
      start = LinearForm::Of(start).ToExpr();
      const auto known = std::ranges::find_if(
          panels_, [&](const Panel& p) { return p.outside == loop && p.start == start; });
      if (known != panels_.end()) {
        // A tail that only some blocks have cannot be given a share.
        if (site.guard == known->sites[0].guard) known->sites.push_back(site);
        return;
      }
      const bool is_serial = loop != nullptr && loop->kind == LoopKind::kSerial;
      const int64_t stride = is_serial ? StrideAlong(start, loop->variable).value_or(-1) : -1;
      const int64_t count = is_serial ? simplifier_.BoundsOf(loop->count).high : 0;
      const bool streams = site.passes == 1 && stride == site.step * site.steps;
      if ((!streams && stride != 0) || count <= 0 || count == Bounds::kNone) {
        const Expr next = start + NextStep(start, depth, site.step * site.steps / site.passes);
        panels_.push_back({loop, start, simplifier_.Simplify(next), {site}});
        return;
      }
      site.steps_done = site.steps_done + loop->variable * site.steps;
      site.steps *= count;
      if (!streams) site.passes *= count;
      start = Substitute(start, loop->variable, 0);
    }
  }

  int buffer_;
  Simplifier simplifier_;
  std::vector<const For*> loops_;
  std::vector<Panel> panels_;
};

using Requests = std::map<const For*, StatementPtr>;

void AddRequests(const Panel& panel, int buffer, int64_t element_bytes, Requests& requests) {
  const int64_t line = kCacheLineBytes / element_bytes;
  const auto request = [&](const Site& site, const Expr& from, int64_t elements) {
    if (elements > line * kMostLinesInOneStep) return;
    std::vector<StatementPtr> lines;
    for (int64_t ahead = 0; ahead < elements; ahead += line) {
      lines.push_back(MakePrefetch(buffer, LinearForm::Of(from + ahead).ToExpr()));
    }
    requests[site.loop] = MakeBlock(lines);
  };
  if (const Site& first = panel.sites[0]; first.passes == 1) {
    request(first, first.offset + kStreamingDistanceBytes / element_bytes, first.step);
    return;
  }
  int64_t passes = 0;
  for (const Site& site : panel.sites) passes += site.passes;
  int64_t covered = 0;
  for (const Site& site : panel.sites) {
    const int64_t advance = CeilDivInt(site.step, passes);
    request(site, panel.next_start + covered + site.steps_done * advance, advance);
    covered += site.steps * advance;
  }
}

StatementPtr Insert(const StatementPtr& statement, const Requests& requests) {
  const auto found = requests.find(statement->As<For>());
  return MapChildren(statement, [&](const StatementPtr& child) {
    return found == requests.end() ? Insert(child, requests) : MakeBlock({found->second, child});
  });
}

}  // namespace

StatementPtr PrefetchNextPanel(const StatementPtr& statement, int buffer, DType type) {
  if (statement == nullptr) return nullptr;
  Requests requests;
  for (const Panel& panel : PanelFinder(buffer).Find(*statement)) {
    AddRequests(panel, buffer, ByteWidth(type), requests);
  }
  return Insert(statement, requests);
}

}  // namespace hone::loop
