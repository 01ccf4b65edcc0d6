#include "compiler/loop/access_pattern.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

namespace hone::loop {
namespace {

constexpr double kLineBytes = 64;
constexpr int64_t kWayBytes = 4096;  // Addresses this far apart share a set of L1.
constexpr double kMostStreams = 32;

class AccessDescriber {
 public:
  AccessDescriber(const Kernel& kernel, const TileCost& tile, const Target& target)
      : kernel_(kernel), tile_(tile), threads_(target.threads), levels_(RepeatingLoops(tile)) {
    double threads_left = threads_;
    for (const Profile* loop : tile.loops) {
      const bool is_shared = loop->loop()->kind == LoopKind::kParallel;
      const double sharers = is_shared ? std::clamp(loop->trips(), 1.0, threads_left) : 1;
      threads_left /= sharers;
      trips_.push_back(loop->trips() / sharers);
    }
  }

  AccessPattern Describe(int buffer, DType type, const Expr& offset) const {
    const Access access(buffer, type, offset, tile_.loops);
    AccessPattern pattern{.buffer = buffer, .instructions = 1};
    Visit(offset, [&](const Expr& node) {
      pattern.divisions += node.Is(ExprKind::kFloorDiv) || node.Is(ExprKind::kFloorMod) ? 1 : 0;
    });
    for (size_t i = tile_.tile_start; i < trips_.size(); ++i) {
      if (access.strides[i] == 0) continue;
      if (Kind(i) == LoopKind::kUnrolled) pattern.instructions *= trips_[i];
      pattern.is_vector |= Kind(i) == LoopKind::kVectorized;
    }
    pattern.is_misaligned = pattern.is_vector && IsMisaligned(access, offset);
    FollowStreams(access, pattern);
    for (size_t level = 0; level < kDescribedLoops; ++level) {
      const double lines = access.Granules(levels_[level], trips_, kLineBytes);
      pattern.bytes[level] = lines * kLineBytes;
      pattern.ways[level] = lines / SetsUsed(access, levels_[level]);
    }
    pattern.thread_bytes = access.Granules(0, trips_, kLineBytes) * kLineBytes;
    pattern.foreign_bytes = ForeignBytes(access, pattern.thread_bytes);
    return pattern;
  }

 private:
  LoopKind Kind(size_t loop) const { return tile_.loops[loop]->loop()->kind; }

  bool IsMisaligned(const Access& access, const Expr& offset) const {
    const double vector_bytes = tile_.lanes * access.element_bytes;
    const std::vector<int64_t> zeros(trips_.size());
    const auto start = static_cast<double>(EvaluateIndex(offset, zeros));
    bool misaligned = std::fmod(start, tile_.lanes) != 0;
    for (size_t i = 0; i < trips_.size(); ++i) {
      misaligned |= Kind(i) != LoopKind::kVectorized && trips_[i] > 1 &&
                    std::fmod(access.strides[i], vector_bytes) != 0;
    }
    return misaligned;
  }

  // From the innermost loop out, each one lengthens the streams or multiplies them.
  void FollowStreams(const Access& access, AccessPattern& pattern) const {
    double run = access.element_bytes;
    double streams = 1;
    double gap = 0;  // Between streams.
    for (size_t i = trips_.size(); i-- > 0 && streams <= kMostStreams;) {
      const double stride = access.strides[i];
      if (stride > 0 && trips_[i] > 1) {
        if (stride <= run + kLineBytes) {
          run += stride * (trips_[i] - 1);
        } else if (streams > 1 && run >= gap && stride <= streams * gap + kLineBytes) {
          run = stride * trips_[i];  // The streams have met, and go on as one.
          streams = 1;
        } else {
          gap = streams == 1 ? stride : gap;
          streams *= trips_[i];
        }
      }
      if (i == tile_.tile_start) pattern.streams = streams;
    }
    pattern.stream_bytes = std::max(run, kLineBytes);
  }

  // Rows whose stride has a large power of two in it fall into few sets.
  double SetsUsed(const Access& access, size_t depth) const {
    std::vector<std::pair<double, double>> moves;
    for (size_t i = depth; i < trips_.size(); ++i) {
      if (access.strides[i] > 0 && trips_[i] > 1) moves.emplace_back(access.strides[i], trips_[i]);
    }
    std::ranges::sort(moves);
    double run = access.element_bytes;
    int64_t period = kWayBytes;
    for (const auto& [stride, trips] : moves) {
      if (stride <= std::max(run, kLineBytes)) {
        run += stride * (trips - 1);
      } else {
        period = std::gcd(period, std::llround(stride));
      }
    }
    const int64_t runs_per_way = kWayBytes / period;
    return std::min(std::ceil(run / kLineBytes) * runs_per_way, kWayBytes / kLineBytes);
  }

  // Other kernels mostly leave each core a contiguous share of a tensor. A thread meets its own
  // share again only if the threads divide this buffer's outermost axis too.
  double ForeignBytes(const Access& access, double thread_bytes) const {
    const Buffer& buffer = kernel_.buffers[access.buffer];
    if (!buffer.IsArgument() || buffer.HoldsWeights()) return 0;
    const auto elements = static_cast<double>(EvaluateIndex(buffer.elements, {}));
    const double bytes = elements * access.element_bytes;
    const bool divides_it = !trips_.empty() && Kind(0) == LoopKind::kParallel &&
                            access.strides[0] * tile_.loops[0]->trips() > 0.6 * bytes;
    return std::max(thread_bytes - (divides_it ? bytes : thread_bytes) / threads_, 0.0);
  }

  const Kernel& kernel_;
  const TileCost& tile_;
  double threads_;
  std::array<size_t, kDescribedLoops> levels_;
  std::vector<double> trips_;  // By loop, for one thread.
};

}  // namespace

std::array<size_t, kDescribedLoops> RepeatingLoops(const TileCost& tile) {
  std::array<size_t, kDescribedLoops> depths = {};
  size_t found = 0;
  for (size_t i = tile.tile_start; i-- > 0 && found < kDescribedLoops;) {
    if (tile.loops[i]->trips() > 1) depths[found++] = i;
  }
  return depths;
}

std::vector<AccessPattern> DescribeAccesses(const Kernel& kernel, const TileCost& tile,
                                            const Target& target) {
  const AccessDescriber describer(kernel, tile, target);
  std::vector<AccessPattern> patterns;
  // A buffer's accesses in one statement move alike, so the first stands for all.
  const auto add = [&](int buffer, DType type, const Expr& offset) {
    if (kernel.buffers[buffer].scope != BufferScope::kRegisters &&
        std::ranges::count(patterns, buffer, &AccessPattern::buffer) == 0) {
      patterns.push_back(describer.Describe(buffer, type, offset));
    }
  };
  add(tile.store->buffer, tile.store->value.type(), tile.store->offset);
  if (!patterns.empty()) patterns[0].is_store = true;
  Visit(tile.store->value, [&](const Expr& node) {
    if (node.Is(ExprKind::kLoad)) add(node.id(), node.type(), node[0]);
  });
  return patterns;
}

// Tails repeat a tile, so only the largest access to each buffer counts.
double ForeignBytes(const Kernel& kernel, const InstructionCost& phase, const Target& target) {
  std::vector<double> bytes(kernel.buffers.size());
  for (const TileCost& tile : phase.tiles) {
    for (const AccessPattern& access : DescribeAccesses(kernel, tile, target))
      bytes[access.buffer] = std::max(bytes[access.buffer], access.foreign_bytes);
  }
  return std::reduce(bytes.begin(), bytes.end());
}

double ConflictMisses(const Kernel& kernel, const TileCost& tile, int64_t cache_bytes) {
  constexpr int64_t kWays = 8;
  const Store& store = *tile.store;
  if (kernel.buffers[store.buffer].scope != BufferScope::kRegisters || tile.tile_start == 0 ||
      tile.loops.back()->loop()->kind != LoopKind::kVectorized ||
      Contains(store.offset, tile.loops[tile.tile_start - 1]->loop()->variable))
    return 0;
  std::vector<double> trips;
  for (const Profile* loop : tile.loops) trips.push_back(loop->trips());
  double misses = 0;
  Visit(store.value, [&](const Expr& load) {
    if (!load.Is(ExprKind::kLoad) || kernel.buffers[load.id()].scope == BufferScope::kRegisters ||
        !Contains(load[0], tile.loops.back()->loop()->variable))
      return;
    const Access access(load.id(), load.type(), load[0], tile.loops);
    const size_t steps = tile.tile_start - 1;
    const double lines = access.Granules(tile.tile_start, trips, kLineBytes);
    const int64_t way = cache_bytes / kWays;
    const int64_t period = std::gcd(way, std::llround(access.strides[steps]));
    // A dense panel that is too large is the count of misses' business.
    if (access.strides[steps] < 2 * lines * kLineBytes) return;
    const double crowding =
        trips[steps] * static_cast<double>(period) / static_cast<double>(cache_bytes);
    misses += tile.runs * lines * std::clamp(2 * crowding - 1, 0.0, 1.0);
  });
  return misses;
}

}  // namespace hone::loop
