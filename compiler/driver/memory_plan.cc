#include "compiler/driver/memory_plan.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

namespace hone::driver {
namespace {

// Sizes by slot, in a tree of maxima.
class SizeTree {
 public:
  explicit SizeTree(size_t slots) : leaves_(std::bit_ceil(slots)), largest_(2 * leaves_) {}

  void Set(size_t slot, int64_t bytes) {
    size_t node = leaves_ + slot;
    largest_[node] = bytes;
    while ((node /= 2) > 0) largest_[node] = std::max(largest_[2 * node], largest_[2 * node + 1]);
  }

  std::optional<size_t> LastSlotWithAtLeast(int64_t bytes) const {
    if (largest_[1] < bytes) return std::nullopt;
    size_t node = 1;
    while (node < leaves_) node = largest_[2 * node + 1] >= bytes ? 2 * node + 1 : 2 * node;
    return node - leaves_;
  }

 private:
  size_t leaves_;
  std::vector<int64_t> largest_;
};

// An arena that grows only when no gap is large enough. Sizes are positive.
class Arena {
 public:
  explicit Arena(size_t buffers) : sizes_(buffers) {}

  int64_t size() const { return size_; }

  int64_t Allocate(int64_t bytes) {
    const std::optional<size_t> release = sizes_.LastSlotWithAtLeast(bytes);
    if (!release) return Grow(bytes);

    // Cutting from one end leaves the rest in one piece.
    Gap gap = Take(gaps_.find(gap_of_release_[*release]));
    const int64_t offset = gap.warm_at_end ? gap.end - bytes : gap.begin;
    if (gap.warm_at_end) {
      gap.end -= bytes;
    } else {
      gap.begin += bytes;
    }
    if (gap.begin < gap.end) Put(gap);
    return offset;
  }

  void Release(int64_t offset, int64_t bytes) {
    Gap gap{.begin = offset, .end = offset + bytes, .release = gap_of_release_.size()};
    gap_of_release_.emplace_back();
    if (auto after = gaps_.find(gap.end); after != gaps_.end()) gap.end = Take(after).end;
    if (auto before = EndingAt(offset); before != gaps_.end()) gap.begin = Take(before).begin;
    gap.warm_at_end = gap.end - (offset + bytes) < offset - gap.begin;
    Put(gap);
  }

 private:
  struct Gap {
    int64_t begin = 0;
    int64_t end = 0;
    size_t release = 0;  // The latest one that added to it.
    bool warm_at_end = false;
  };
  using Gaps = std::map<int64_t, Gap>;

  int64_t Grow(int64_t bytes) {
    const auto last = EndingAt(size_);
    const int64_t offset = last == gaps_.end() ? size_ : Take(last).begin;
    size_ = offset + bytes;
    return offset;
  }

  Gaps::iterator EndingAt(int64_t offset) {
    const auto next = gaps_.lower_bound(offset);
    if (next == gaps_.begin() || std::prev(next)->second.end != offset) return gaps_.end();
    return std::prev(next);
  }

  void Put(const Gap& gap) {
    gaps_.emplace(gap.begin, gap);
    gap_of_release_[gap.release] = gap.begin;
    sizes_.Set(gap.release, gap.end - gap.begin);
  }

  Gap Take(Gaps::iterator position) {
    const Gap gap = position->second;
    gaps_.erase(position);
    sizes_.Set(gap.release, 0);
    return gap;
  }

  int64_t size_ = 0;
  Gaps gaps_;  // By where they begin. No two touch.
  // By the number of the release: where its gap begins, and the gap's size, or 0 once it is gone.
  std::vector<int64_t> gap_of_release_;
  SizeTree sizes_;
};

// The buffers that take room, by their first step. Within one the largest comes first, so that
// small ones do not split its gap.
std::vector<size_t> InOrderOfBirth(std::span<const Lifetime> buffers) {
  std::vector<size_t> births(buffers.size());
  std::iota(births.begin(), births.end(), 0);
  std::erase_if(births, [&](size_t i) { return buffers[i].bytes == 0; });
  std::ranges::sort(births, {},
                    [&](size_t i) { return std::tuple(buffers[i].first, -buffers[i].bytes, i); });
  return births;
}

// Fits the buffers into an arena of a given size: each at either end of any gap, with backtracking.
class ArenaFitter {
 public:
  ArenaFitter(std::span<const Lifetime> buffers, int64_t bytes)
      : buffers_(buffers),
        births_(InOrderOfBirth(buffers)),
        plan_{std::vector<int64_t>(buffers.size()), bytes} {}

  std::optional<MemoryPlan> Fit() && {
    return Place(0, {}) ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  // `alive` has buffers by their offsets.
  bool Place(size_t number, std::map<int64_t, size_t> alive) {
    if (number == births_.size()) return true;
    if (--tries_left_ < 0) return false;
    const size_t born = births_[number];
    const int64_t bytes = AlignedSize(buffers_[born].bytes);
    std::erase_if(alive, [&](const auto& entry) {
      return buffers_[entry.second].last < buffers_[born].first;
    });
    // The arena's own ends come first, since they leave the free room in one piece.
    std::vector<int64_t> offsets;
    const auto add_gap = [&](int64_t begin, int64_t end) {
      if (end - begin >= bytes) offsets.push_back(begin);
      if (end - begin > bytes) offsets.push_back(end - bytes);
    };
    int64_t begin = 0;
    for (const auto& [offset, other] : alive)
      add_gap(std::exchange(begin, offset + AlignedSize(buffers_[other].bytes)), offset);
    add_gap(begin, plan_.arena_bytes);
    std::ranges::stable_sort(offsets, {}, [&](int64_t offset) {
      return std::min(offset, plan_.arena_bytes - bytes - offset);
    });
    return std::ranges::any_of(offsets, [&](int64_t offset) {
      plan_.offsets[born] = offset;
      std::map<int64_t, size_t> next = alive;
      next.emplace(offset, born);
      return Place(number + 1, std::move(next));
    });
  }

  std::span<const Lifetime> buffers_;
  std::vector<size_t> births_;
  MemoryPlan plan_;
  int tries_left_ = 10000;
};

}  // namespace

MemoryPlan PlanMemory(std::span<const Lifetime> buffers) {
  const std::vector<size_t> births = InOrderOfBirth(buffers);
  std::vector<size_t> deaths = births;
  std::ranges::sort(deaths, {},
                    [&](size_t i) { return std::tuple(buffers[i].last, buffers[i].first, i); });

  MemoryPlan plan{.offsets = std::vector<int64_t>(buffers.size())};
  Arena arena(buffers.size());
  auto death = deaths.begin();
  for (const size_t born : births) {
    for (; buffers[*death].last < buffers[born].first; ++death) {
      arena.Release(plan.offsets[*death], AlignedSize(buffers[*death].bytes));
    }
    plan.offsets[born] = arena.Allocate(AlignedSize(buffers[born].bytes));
  }
  plan.arena_bytes = arena.size();
  return plan;
}

MemoryPlan PlanMemoryTightly(std::span<const Lifetime> buffers) {
  constexpr size_t kMostBuffers = 1000;  // The search recurses.
  MemoryPlan quick = PlanMemory(buffers);
  if (buffers.size() > kMostBuffers) return quick;
  int64_t least = 0;
  for (const Lifetime& born : buffers) {
    int64_t alive = 0;
    for (const Lifetime& other : buffers)
      alive += other.first <= born.first && born.first <= other.last ? AlignedSize(other.bytes) : 0;
    least = std::max(least, alive);
  }
  constexpr int64_t kSteps = 16;
  for (int64_t bytes = least; bytes < quick.arena_bytes;
       bytes += AlignedSize((quick.arena_bytes - least) / kSteps)) {
    if (std::optional<MemoryPlan> plan = ArenaFitter(buffers, bytes).Fit()) return *std::move(plan);
  }
  return quick;
}

}  // namespace hone::driver
