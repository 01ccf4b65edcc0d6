#include "hardware/timing.h"

#include <algorithm>
#include <bit>

#include "absl/log/check.h"
#include "compiler/tensor/integer_math.h"

namespace hone::hardware {
namespace {

// A window between two circuits. Groups and positions count on through the inferences.
struct Link {
  const Circuit& sender;
  const Circuit& reader;
  const Window& window;

  int64_t BaseOf(int64_t group) const {
    int64_t rest = FloorModInt(group, reader.groups);
    int64_t base = 0;
    for (int loop = reader.group_loops - 1; loop >= 0; rest /= reader.loops[loop--])
      base += rest % reader.loops[loop] * window.slopes[loop];
    return base;
  }
  int64_t OriginOf(int64_t group) const {
    return FloorDivInt(group, reader.groups) * window.elements;
  }
  int64_t FloorOf(int64_t group) const { return OriginOf(group) + window.Floor(BaseOf(group)); }
  // Elements arrive a word at a time.
  int64_t LastNeededBy(int64_t group) const {
    return OriginOf(group) + RoundUpInt(window.Needed(BaseOf(group)), window.banks) - 1;
  }
  // From the start of the group that yields it until the reader may use it.
  int64_t DelayOf(int64_t position) const {
    return sender.steps + sender.latency + position % sender.lanes;
  }
  // From the start of a group until the sender sees the next group's floor.
  int64_t DelayOfRoom() const { return reader.steps + window.hold; }
};

// A circuit's groups, spread evenly over the interval.
struct Pace {
  int64_t interval;
  int64_t groups;
  int64_t offset = 0;

  int64_t StartOf(int64_t group) const { return offset + group * interval / groups; }
  int64_t FirstAfter(int64_t cycle) const {
    const int64_t elapsed = cycle - offset + 1;
    return FloorDivInt(elapsed, interval) * groups +
           CeilDivInt(FloorModInt(elapsed, interval) * groups, interval);
  }
};

}  // namespace

int64_t IntervalOf(std::span<const Circuit> circuits) {
  int64_t interval = 1;
  for (const Circuit& circuit : circuits)
    interval = std::max(interval, circuit.groups * circuit.steps);
  return interval;
}

void SizeWindows(std::span<Circuit> circuits) {
  const int64_t interval = IntervalOf(circuits);
  std::vector<Pace> paces;
  for (Circuit& reader : circuits) {
    Pace pace = {interval, reader.groups};
    for (const Window& window : reader.windows) {
      const Link link = {circuits[window.source], reader, window};
      for (int64_t group = 0; group < reader.groups; ++group) {
        const int64_t last = link.LastNeededBy(group);
        const int64_t arrival =
            paces[window.source].StartOf(last / link.sender.lanes) + link.DelayOf(last);
        pace.offset += std::max<int64_t>(arrival - pace.StartOf(group), 0);
      }
    }
    for (Window& window : reader.windows) {
      const Link link = {circuits[window.source], reader, window};
      window.sender_lanes = link.sender.lanes;
      int64_t held = std::max(2 * window.banks, window.sender_lanes);
      for (int64_t group = 0; group < link.sender.groups; ++group) {
        const int64_t seen =
            pace.FirstAfter(paces[window.source].StartOf(group) - link.DelayOfRoom());
        held = std::max(held, (group + 1) * link.sender.lanes - link.FloorOf(seen));
      }
      window.words = static_cast<int64_t>(
          std::bit_ceil(static_cast<uint64_t>(CeilDivInt(held, window.banks))));
    }
    paces.push_back(pace);
  }
}

std::vector<int64_t> PredictFinishes(const Dataflow& dataflow, std::span<const Circuit> circuits,
                                     int64_t inferences) {
  struct Outlet {
    Link link;
    size_t reader;
    int64_t group = 0;  // The reader's first whose floor leaves enough room.
  };
  std::vector<std::vector<Outlet>> outlets(circuits.size());
  for (size_t reader = 0; reader < circuits.size(); ++reader) {
    for (const Window& window : circuits[reader].windows)
      outlets[window.source].push_back(
          {{circuits[window.source], circuits[reader], window}, reader});
  }
  std::vector<Shape> starts(circuits.size());
  // False if it waits for a group that has no time yet.
  const auto start_next = [&](size_t unit) {
    const Circuit& circuit = circuits[unit];
    const int64_t group = std::ssize(starts[unit]);
    if (group == inferences * circuit.groups) return false;
    int64_t cycle = group == 0 ? 0 : starts[unit].back() + circuit.steps;
    for (const Window& window : circuit.windows) {
      const Link link = {circuits[window.source], circuit, window};
      const int64_t last = link.LastNeededBy(group);
      if (last / link.sender.lanes >= std::ssize(starts[window.source])) return false;
      cycle = std::max(cycle, starts[window.source][last / link.sender.lanes] + link.DelayOf(last));
    }
    for (auto& [link, reader, freeing] : outlets[unit]) {
      const int64_t floor = (group + 1) * circuit.lanes - link.window.words * link.window.banks;
      while (link.FloorOf(freeing) < floor) ++freeing;
      if (freeing > std::ssize(starts[reader])) return false;
      if (freeing > 0) cycle = std::max(cycle, starts[reader][freeing - 1] + link.DelayOfRoom());
    }
    starts[unit].push_back(cycle);
    return true;
  };
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (size_t unit = 0; unit < circuits.size(); ++unit) {
      while (start_next(unit)) has_moved = true;
    }
  }
  std::vector<int64_t> finishes(inferences);
  for (const int unit : dataflow.UnitsOf(Unit::Kind::kOutput)) {
    CHECK_EQ(std::ssize(starts[unit]), inferences * circuits[unit].groups)
        << "a window is too small";
    for (int64_t i = 0; i < inferences; ++i)
      finishes[i] = std::max(finishes[i], starts[unit][(i + 1) * circuits[unit].groups - 1]);
  }
  return finishes;
}

}  // namespace hone::hardware
