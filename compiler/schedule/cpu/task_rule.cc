#include "compiler/schedule/cpu/task_rule.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {
namespace {

constexpr int64_t kTasksForEachThread = 4;
constexpr int64_t kLongestStrip = 256;
constexpr int64_t kMostTilesInAnOpenBlock = 64;
// Halos grow with each guest, and so do the expressions for them.
constexpr size_t kMostGuests = 8;

// A phase's own unit, and its guests.
struct Family {
  const Unit* root;
  std::vector<const Unit*> guests;
  bool repeats_guests = false;
};

double TypicalBytes(const Tensor& tensor) {
  auto bytes = static_cast<double>(ByteWidth(tensor.type));
  for (const Expr& extent : tensor.shape) bytes *= static_cast<double>(TypicalExtent(extent));
  return bytes;
}

// If so, each thread should stream its own part of the weights, and share the data.
bool WeightsOutweighData(const Workload& workload) {
  const std::vector<bool> constant = ConstantTensors(workload);
  const auto bytes = [&](int tensor) { return TypicalBytes(workload.tensors[tensor]); };
  double excess = 0;
  for (const int tensor : PreparedTensors(workload, constant)) excess += bytes(tensor);
  for (const Stage& stage : workload.stages) {
    for (const int tensor : ConstantsInPanels(workload, stage)) excess += bytes(tensor);
  }
  for (const int tensor : workload.Inputs()) excess -= constant[tensor] ? 0 : bytes(tensor);
  for (const int tensor : workload.Outputs()) excess -= bytes(tensor);
  return excess > 0;
}

bool IsUnbounded(const Expr& extent) { return Simplifier().BoundsOf(extent).high == Bounds::kNone; }

// The power by which its work grows with the sizes.
int64_t Degree(const Stage& stage) { return std::ranges::count_if(stage.extents, IsUnbounded); }

int PlainAxis(const Stage& /*stage*/, const Expr& index) {
  return index.Is(ExprKind::kAxis) ? index.id() : -1;
}

std::set<int> OpenAxesIn(const Stage& stage, const Expr& index) {
  std::set<int> axes;
  Visit(index, [&](const Expr& e) {
    if (e.Is(ExprKind::kAxis) && IsUnbounded(stage.extents[e.id()])) axes.insert(e.id());
  });
  return axes;
}

// The open axes that the stage divides, as it does to find an element's tile.
size_t CountDividedAxes(const Stage& stage) {
  std::set<int> axes;
  Visit(stage.values[0], [&](const Expr& e) {
    if (e.Is(ExprKind::kFloorDiv)) axes.merge(OpenAxesIn(stage, e));
  });
  return axes.size();
}

// Whether a block of the axis gives a block of the index.
bool KeepsBlocks(const Expr& atom) {
  const bool divides = atom.Is(ExprKind::kFloorDiv) && atom[1].Is(ExprKind::kInt);
  const bool is_periodic = atom.Is(ExprKind::kFloorMod) && atom[1].Is(ExprKind::kInt);
  return is_periodic || (divides && atom[0].Is(ExprKind::kAxis));
}

// The one open axis that moves the index, as it does a window. A block of that axis then needs a
// block of what is read, and a halo. With quotients along two axes, as in Winograd's tiles of an
// image, the blocks' bounds would take too long to compile.
int TrackedAxis(const Stage& stage, const Expr& index) {
  std::set<int> open;
  for (const auto& [atom, coefficient] : LinearForm::Of(index).terms) {
    if (!atom.Is(ExprKind::kAxis) && (!KeepsBlocks(atom) || CountDividedAxes(stage) > 1)) return -1;
    if (!atom.Is(ExprKind::kFloorMod)) open.merge(OpenAxesIn(stage, atom));
  }
  return open.size() == 1 ? *open.begin() : -1;
}

class TaskFormer {
 public:
  TaskFormer(const Target& target, Schedule& schedule, Decider& decider)
      : target_(target),
        schedule_(schedule),
        decider_(decider),
        shares_weights_out_(WeightsOutweighData(schedule.workload())) {
    for (const Stage& stage : schedule.workload().stages)
      degree_ = std::max(degree_, Degree(stage));
  }

  void Place(const Unit& unit) {
    const Stage& stage = schedule_.stage(unit.host);
    const std::vector<int> consumers = schedule_.Consumers(unit.host);
    Follow(unit.host);
    std::vector<int>& followed = followed_[unit.host];
    bool may_be_guest = std::ranges::none_of(stage.results, [&](int result) {
      return schedule_.workload().tensors[result].role == TensorRole::kOutput;
    });
    for (const int consumer : consumers) {
      may_be_guest &= family_of_.at(consumer) == family_of_.at(consumers[0]);
    }
    const Family* family = consumers.empty() ? nullptr : &families_[family_of_.at(consumers[0])];
    may_be_guest = may_be_guest && family != nullptr && family->guests.size() < kMostGuests &&
                   schedule_.stage(family->root->host).rank > 0 && !OutgrowsWorkload(unit, *family);
    // Tasks that differ only in their weights would each repeat a guest that has none.
    const int weights_axis = may_be_guest ? WeightsAxis(*family) : -1;
    const bool lacks_weights = weights_axis >= 0 && std::ranges::count(followed, weights_axis) == 0;
    // The stages that prepare one operand go together, so that one decision can move them all.
    bool would_repeat = lacks_weights && !family->repeats_guests;
    // Panels that fill L2 serve so many rows that several tasks will want each.
    would_repeat |= unit.packs &&
                    TypicalBytes(schedule_.workload().tensors[unit.host]) > 2.0 * target_.l2_bytes;

    if (may_be_guest && decider_.DecideWhether(unit.name + ".guest", !would_repeat)) {
      family_of_[unit.host] = family_of_.at(consumers[0]);
      families_[family_of_[unit.host]].guests.push_back(&unit);
      families_[family_of_[unit.host]].repeats_guests |= lacks_weights;
    } else {
      family_of_[unit.host] = families_.size();
      families_.push_back({&unit, {}});
      std::iota(followed.begin(), followed.end(), 0);
      tracked_[unit.host] = followed;
    }
    for (const int part : {unit.member, unit.inner}) {
      if (part < 0) continue;
      family_of_[part] = family_of_[unit.host];
      Follow(part);
    }
  }

  void Finish() {
    for (const Family& family : families_) {
      const int root = family.root->host;
      const std::map<int, int64_t> blocks = ChooseBlocks(family);
      std::vector<int> loops = MakeTaskLoops(family, blocks);
      const int strip_axis = StripAxis(family);
      const int strips = strip_axis < 0 ? -1 : MakeStripLoop(family, strip_axis, blocks);
      for (const Unit* guest : family.guests) {
        schedule_.Reorder(guest->host, guest->loops);
        schedule_.ComputeAt(guest->host, root,
                            strips >= 0 && Follows(*guest, strip_axis) ? strips : loops.back());
      }
      if (strips >= 0) loops.push_back(strips);
      loops.insert(loops.end(), family.root->loops.begin(), family.root->loops.end());
      schedule_.Reorder(root, loops);
    }
  }

 private:
  // Whether tasks would repeat the unit so often that, as sizes grow, the repeats would come to
  // outweigh all other work. Typical sizes may not show this.
  bool OutgrowsWorkload(const Unit& unit, const Family& family) const {
    int64_t degree = Degree(schedule_.stage(unit.host));
    if (unit.member >= 0) degree = std::max(degree, Degree(schedule_.stage(unit.member)));
    const Stage& root = schedule_.stage(family.root->host);
    for (int axis = 0; axis < root.rank; ++axis) {
      if (IsUnbounded(root.extents[axis]) && std::ranges::count(tracked_.at(unit.host), axis) == 0)
        ++degree;
    }
    return degree > degree_;
  }

  // For each dimension of the stage, the root's axis that all its consumers index it by, or -1.
  std::vector<int> FollowedAxes(int name, const std::map<int, std::vector<int>>& of_consumers,
                                int (*axis_of)(const Stage&, const Expr& index)) const {
    constexpr int kUnset = -2;
    const Stage& stage = schedule_.stage(name);
    std::vector<int> followed(stage.rank, kUnset);
    for (const int consumer : schedule_.Consumers(name)) {
      const std::vector<int>& theirs = of_consumers.at(consumer);
      for (const Expr& read : ReadsOf(schedule_.stage(consumer))) {
        if (std::ranges::count(stage.results, read.id()) == 0) continue;
        for (int d = 0; d < stage.rank; ++d) {
          const int own = axis_of(schedule_.stage(consumer), read[d]);
          const int axis = own >= 0 && own < std::ssize(theirs) ? theirs[own] : -1;
          followed[d] = followed[d] == kUnset || followed[d] == axis ? axis : -1;
        }
      }
    }
    return followed;
  }

  void Follow(int name) {
    followed_[name] = FollowedAxes(name, followed_, PlainAxis);
    tracked_[name] = FollowedAxes(name, tracked_, TrackedAxis);
  }

  // The root's axis along which tasks should share the weights out, or -1.
  int WeightsAxis(const Family& family) const {
    if (!shares_weights_out_) return -1;
    for (const Unit* guest : family.guests) {
      if (guest->packed_axis >= 0) return followed_.at(guest->host)[guest->packed_axis];
    }
    return family.root->packed_axis;
  }

  // Blocks start at a whole tile of the root, and at a whole panel of every guest.
  int64_t Alignment(const Family& family, int axis) const {
    int64_t alignment = family.root->tile[axis];
    for (const Unit* guest : family.guests) {
      if (guest->packed_axis >= 0 && followed_.at(guest->host)[guest->packed_axis] == axis) {
        alignment = std::lcm(alignment, guest->tile[guest->packed_axis]);
      }
    }
    return alignment;
  }

  bool HasHalos(const Family& family, int axis) const {
    return std::ranges::any_of(family.guests, [&](const Unit* guest) {
      return std::ranges::count(tracked_.at(guest->host), axis) >
             std::ranges::count(followed_.at(guest->host), axis);
    });
  }

  std::vector<int64_t> BlockSizes(const Expr& extent, int64_t alignment, bool has_halos) const {
    const std::optional<int64_t> known = extent.AsInt();
    if (known && *known <= alignment) return {alignment};
    std::vector<int64_t> sizes;
    // The estimate could not tell apart blocks beyond the typical size.
    for (int64_t tiles = 1; !known && tiles <= kMostTilesInAnOpenBlock;
         tiles += std::max<int64_t>(std::bit_floor<uint64_t>(tiles) / 2, 1)) {
      sizes.push_back(tiles * alignment);
      if (sizes.back() < TypicalExtent(extent)) continue;
      // A block of the whole has no halos to repeat, and should not have them a little further on.
      if (has_halos) sizes.back() = RoundUpInt(TypicalExtent(extent) * 5 / 2, alignment);
      break;
    }
    if (!known) return sizes;
    for (int64_t tiles = 1; tiles <= 8 && tiles * alignment < *known; tiles *= 2)
      sizes.push_back(tiles * alignment);
    for (const int64_t blocks : {1, 2, 3, 4, 6, 8, 12, 16, 32, 64}) {
      for (const int64_t threads : {1, target_.threads}) {
        sizes.push_back(RoundUpInt(CeilDivInt(*known, blocks * threads), alignment));
      }
    }
    return sizes;
  }

  // Enough to keep the threads busy, and for a task's part of the guests to fit half of L2.
  int64_t WantedTasks(const Family& family) const {
    double bytes = 0;
    for (const Unit* guest : family.guests)
      bytes += TypicalBytes(schedule_.workload().tensors[guest->host]);
    return std::max(kTasksForEachThread * target_.threads,
                    static_cast<int64_t>(std::min(2 * bytes / target_.l2_bytes, 1e9)));
  }

  bool Follows(const Unit& guest, int axis) const {
    return std::ranges::count(followed_.at(guest.host), axis) != 0;
  }

  // An axis along which the largest guest can be cut while another stays whole, or -1.
  int StripAxis(const Family& family) const {
    if (family.guests.empty()) return -1;
    const Unit* largest = std::ranges::max(family.guests, {}, [&](const Unit* guest) {
      const Stage& work = schedule_.stage(guest->member >= 0 ? guest->member : guest->host);
      return std::pair(IsContraction(work),
                       TypicalBytes(schedule_.workload().tensors[guest->host]));
    });
    for (const int axis : followed_.at(largest->host)) {
      const auto follows = [&](const Unit* guest) { return Follows(*guest, axis); };
      if (axis >= 0 && !std::ranges::all_of(family.guests, follows)) return axis;
    }
    return -1;
  }

  // A task may go through its block strip by strip. The guests that follow the axis then stay in a
  // near cache, and the others are still computed only once. Returns the loop, or -1.
  int MakeStripLoop(const Family& family, int axis, const std::map<int, int64_t>& blocks) {
    const Unit& root = *family.root;
    const int64_t block = blocks.contains(axis)
                              ? blocks.at(axis)
                              : TypicalExtent(schedule_.stage(root.host).extents[axis]);
    std::vector<int64_t> options = {0};
    for (int64_t size = Alignment(family, axis); size < block && size <= kLongestStrip; size *= 2)
      options.push_back(size);
    const int64_t strip = decider_.Decide(absl::StrCat(root.name, kStripDecision), options, 0);
    if (strip == 0) return -1;
    return schedule_.Split(root.host, root.axis_loops[axis], strip / root.tile[axis], Tail::kClamp);
  }

  // A task's size along each axis that is cut.
  std::map<int, int64_t> ChooseBlocks(const Family& family) {
    const Unit& root = *family.root;
    const Stage stage = schedule_.stage(root.host);
    // The guess cuts the weights first, and then axes that every guest follows, since that repeats
    // no work.
    const int weights_axis = WeightsAxis(family);
    std::vector<int> axes(stage.rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_partition(axes, [&](int axis) {
      return !family.guests.empty() && std::ranges::all_of(family.guests, [&](const Unit* guest) {
        return Follows(*guest, axis);
      });
    });
    std::ranges::stable_partition(axes, [&](int axis) { return axis == weights_axis; });
    std::map<int, int64_t> blocks;
    int64_t wanted = WantedTasks(family);
    for (const int axis : axes) {
      const Expr& extent = stage.extents[axis];
      const int64_t block =
          decider_.Decide(absl::StrCat(root.name, kBlockDecision, axis),
                          BlockSizes(extent, Alignment(family, axis), HasHalos(family, axis)),
                          CeilDivInt(TypicalExtent(extent), wanted));
      wanted = CeilDivInt(wanted, std::max<int64_t>(CeilDivInt(TypicalExtent(extent), block), 1));
      if (!extent.Is(ExprKind::kInt) || block < extent.int_value()) blocks[axis] = block;
    }
    if (blocks.empty() && !family.guests.empty()) {  // They need a loop to be placed in.
      blocks[0] = RoundUpInt(std::max<int64_t>(TypicalExtent(stage.extents[0]), 1), root.tile[0]);
    }
    return blocks;
  }

  // The parallel loops, outermost first.
  std::vector<int> MakeTaskLoops(const Family& family, const std::map<int, int64_t>& blocks) {
    if (blocks.empty()) return {};
    const Unit& root = *family.root;
    // Threads take runs of tasks, so the outermost axis is the one that they share out.
    std::vector<int64_t> cut_axes;
    for (const auto& [axis, block] : blocks) cut_axes.push_back(axis);
    const int64_t first = decider_.Decide(root.name + ".outermost", cut_axes, WeightsAxis(family));
    std::vector<int> loops;
    for (const auto& [axis, block] : blocks) {
      const int loop =
          schedule_.Split(root.host, root.axis_loops[axis], block / root.tile[axis], Tail::kClamp);
      schedule_.Parallelize(root.host, loop);
      loops.insert(axis == first ? loops.begin() : loops.end(), loop);
    }
    return loops;
  }

  const Target& target_;
  Schedule& schedule_;
  Decider& decider_;
  bool shares_weights_out_;
  int64_t degree_ = 0;  // The workload's highest.
  std::vector<Family> families_;
  // By stage.
  std::map<int, size_t> family_of_;
  std::map<int, std::vector<int>> followed_;
  std::map<int, std::vector<int>> tracked_;  // The same, through windows too.
};

}  // namespace

void FormTasks(std::span<const Unit> units, const Target& target, Schedule& schedule,
               Decider& decider) {
  TaskFormer former(target, schedule, decider);
  for (const Unit& unit : units) former.Place(unit);
  former.Finish();
}

}  // namespace hone::schedule
