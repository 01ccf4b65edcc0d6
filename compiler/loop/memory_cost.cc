#include "compiler/loop/memory_cost.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "compiler/target/target.h"

namespace hone::loop {
namespace {

constexpr size_t kLevels = 5;  // L1, L2, and MemoryCost's other sizes.

using Bytes = MemoryCost::Bytes;

Bytes Mix(const Bytes& a, double a_weight, const Bytes& b, double b_weight) {
  return {a.weights * a_weight + b.weights * b_weight, a.data * a_weight + b.data * b_weight};
}

// For one run of a statement.
struct Traffic {
  // By buffer, then by depth: the bytes touched when the loops from that depth on run.
  std::map<int, std::vector<double>> footprints;
  std::array<Bytes, kLevels> missed;
  double panel = 0;  // The weights that the innermost loop to reuse any passes over.
};

class TrafficCounter {
 public:
  TrafficCounter(const Kernel& kernel, const Target& target)
      : kernel_(kernel),
        capacities_{1.0 * target.l1_bytes, 1.0 * target.l2_bytes, 0.5 * target.l1_bytes,
                    3.0 * target.l1_bytes, 0.5 * target.l2_bytes},
        threads_left_(target.threads) {}

  Bytes Footprint(const Traffic& traffic, size_t depth) const {
    Bytes bytes;
    for (const auto& [buffer, by_depth] : traffic.footprints) {
      const bool is_weights = kernel_.buffers[buffer].HoldsWeights();
      (is_weights ? bytes.weights : bytes.data) += by_depth[depth];
    }
    return bytes;
  }

  Traffic Count(const Profile& profile) {
    if (const auto* store = profile.statement->As<Store>()) return CountStore(*store);
    if (profile.loop() != nullptr) return CountLoop(profile);
    if (profile.statement->As<Prefetch>() != nullptr) prefetches_ = true;
    Traffic traffic;
    for (const Profile& child : profile.children) {
      if (child.runs == 0) continue;
      const Traffic part = Count(child);
      for (const auto& [buffer, by_depth] : part.footprints) Cover(traffic, buffer, by_depth);
      traffic.panel = std::max(traffic.panel, part.panel);
      for (size_t level = 0; level < kLevels; ++level) {
        traffic.missed[level] =
            Mix(traffic.missed[level], 1, part.missed[level], child.runs / profile.runs);
      }
    }
    return traffic;
  }

 private:
  // Accesses to one buffer mostly overlap, so the largest stands for all.
  void Cover(Traffic& traffic, int buffer, const std::vector<double>& by_depth) const {
    std::vector<double>& so_far = traffic.footprints[buffer];
    so_far.resize(loops_.size() + 1);
    for (size_t d = 0; d < so_far.size(); ++d) so_far[d] = std::max(so_far[d], by_depth[d]);
  }

  Traffic CountStore(const Store& store) const {
    // Reads at constant distances from each other, such as a transform's, are one family.
    struct Family {
      Access access;
      std::vector<int64_t> starts;
    };
    std::vector<Family> families;
    const std::vector<int64_t> zeros(loops_.size());
    const auto add = [&](int buffer, DType type, const Expr& offset) {
      if (kernel_.buffers[buffer].scope == BufferScope::kRegisters) return;
      auto family = std::ranges::find(families, buffer, [](auto& f) { return f.access.buffer; });
      if (family == families.end()) {
        family = families.insert(family, {Access(buffer, type, offset, loops_), {}});
      }
      const int64_t start = EvaluateIndex(offset, zeros) * ByteWidth(type);
      if (std::ranges::count(family->starts, start) == 0) family->starts.push_back(start);
    };
    add(store.buffer, store.value.type(), store.offset);
    Visit(store.value, [&](const Expr& node) {
      if (node.Is(ExprKind::kLoad)) add(node.id(), node.type(), node[0]);
    });

    Traffic traffic;
    for (auto& [access, starts] : families) {
      std::vector<double> trips = trips_;
      const auto [first, last] = std::ranges::minmax(starts);
      trips.push_back(static_cast<double>(starts.size()));
      access.strides.push_back(static_cast<double>(last - first) / std::max(trips.back() - 1, 1.0));
      std::vector<double> by_depth;
      for (size_t depth = 0; depth <= loops_.size(); ++depth) {
        by_depth.push_back(access.Granules(depth, trips, kCacheLineBytes) * kCacheLineBytes);
      }
      Cover(traffic, access.buffer, by_depth);
    }
    traffic.missed.fill(Footprint(traffic, loops_.size()));
    return traffic;
  }

  // If one iteration fits the cache, the loop fetches each line once. If not, each iteration
  // starts from nothing.
  Traffic CountLoop(const Profile& profile) {
    double trips = profile.trips();
    if (profile.loop()->kind == LoopKind::kParallel) {
      const double sharers = std::clamp(trips, 1.0, threads_left_);
      trips /= sharers;
      threads_left_ /= sharers;
    }
    loops_.push_back(&profile);
    trips_.push_back(trips);
    Traffic traffic = profile.children[0].runs > 0 ? Count(profile.children[0]) : Traffic();
    const Bytes one = Footprint(traffic, loops_.size());
    loops_.pop_back();
    trips_.pop_back();
    if (traffic.panel == 0 && profile.loop()->kind == LoopKind::kSerial && trips > 1 &&
        Footprint(traffic, loops_.size()).weights == one.weights) {
      traffic.panel = one.weights;
    }
    for (size_t level = 0; level < kLevels; ++level) {
      // A panel that is being prefetched takes room in L2 too.
      const double iteration = one.total() + (prefetches_ && level == 1 ? one.weights : 0);
      const double overflow = std::clamp((iteration / capacities_[level] - 0.6) / 0.6, 0.0, 1.0);
      traffic.missed[level] = Mix(Footprint(traffic, loops_.size()), 1 - overflow,
                                  traffic.missed[level], overflow * trips);
    }
    return traffic;
  }

  const Kernel& kernel_;
  std::array<double, kLevels> capacities_;
  double threads_left_;
  bool prefetches_ = false;
  std::vector<const Profile*> loops_;
  std::vector<double> trips_;
};

}  // namespace

MemoryCost CountTraffic(const Kernel& kernel, const Profile& phase, const Target& target) {
  TrafficCounter counter(kernel, target);
  const Traffic traffic = counter.Count(phase);
  MemoryCost cost{traffic.missed[0],
                  traffic.missed[1],
                  counter.Footprint(traffic, 0),
                  {traffic.missed[2], traffic.missed[3], traffic.missed[4]},
                  traffic.panel};
  // Tails hide part of a footprint, but all the weights are read by some thread.
  double& weights = cost.all_weights;
  for (const auto& [id, by_depth] : traffic.footprints) {
    const Buffer& buffer = kernel.buffers[id];
    if (!buffer.HoldsWeights()) continue;
    weights += static_cast<double>(buffer.elements.int_value() * ByteWidth(buffer.type));
  }
  for (Bytes* bytes : {&cost.into_l1, &cost.into_l2, &cost.touched}) {
    bytes->weights = std::max(bytes->weights, weights / target.threads);
  }
  return cost;
}

}  // namespace hone::loop
