// One unit under its schedule: loop counters, memories, and a pipeline of gates between them.
//
// It works in *groups*, each of which takes `steps` cycles and yields `lanes` elements. A group
// starts when its windows hold what it reads and its readers have room for what it yields. From
// then on nothing waits, so no gate or register needs an enable.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "hardware/circuit/netlist.h"
#include "hardware/dataflow.h"
#include "hardware/schedule.h"

namespace hone::hardware {

// A ring of the latest part of another unit's stream. Positions count from an inference's start.
struct Window {
  int source = 0;
  int64_t elements = 0;  // In one inference.
  int element_bits = 0;
  int64_t banks = 1;  // Elements in a word.
  // A group reads from base + low to base + high, where the base is the sum of slope * counter. It
  // never falls from one group to the next.
  Shape slopes;
  int64_t low = 0;
  int64_t high = 0;

  NetId needed = 0;  // These two are the functions below.
  NetId floor = 0;
  std::vector<NetId> ports = {};  // Word addresses. Each has a copy of the ring.
  int hold = 1;                   // Cycles from a step to its last read.
  int64_t words = 2;              // A power of two. Timing sets this and the next.
  int64_t sender_lanes = 1;       // The elements that it is promised at once.

  int64_t Needed(int64_t base) const { return std::clamp<int64_t>(base + high + 1, 1, elements); }
  int64_t Floor(int64_t base) const { return std::clamp<int64_t>(base + low, 0, elements); }
};

// A read-only memory. Its words are in the order in which the loops use them.
struct Table {
  const Weights* weights = nullptr;
  Shape extents;  // Word (i, j, ...) has the elements at i * strides[0] + ... + each column.
  Shape strides;
  Shape columns = {};
  NetId address = 0;

  int64_t Words() const { return ElementCount(extents); }
  int64_t WordBits() const { return std::ssize(columns) * weights->range.Bits(); }
};

// A register that follows a weighted sum of the loop counters.
struct Counter {
  Shape weights;
  Range range;
};

// A register that takes `next` every cycle.
struct RunningValue {
  Range range;
  NetId next = 0;
};

struct Circuit {
  Shape loops;  // The first `group_loops` count groups, and the rest the steps of one.
  int group_loops = 0;
  int64_t groups = 1;
  int64_t steps = 1;
  int64_t lanes = 1;

  Netlist nets;
  std::vector<Counter> counters;  // The first are the loops' own.
  std::vector<Window> windows;
  std::vector<Table> tables;
  std::vector<RunningValue> accumulators;
  std::vector<NetId> results;  // One for each lane.
  int latency = 0;             // From a group's last step to its first element.

  std::vector<NetId> LiveNets() const;
};

// The names under which the netlist is given those parts.
std::string CounterSignal(size_t counter);
std::string AccumulatorSignal(size_t accumulator);
std::string TableSignal(size_t table);
std::string WindowSignal(size_t window, std::string_view part);
std::string PortSignal(size_t window, size_t port);
inline constexpr const char* kFirstStepSignal = "is_first_step";

// It points into the dataflow. Its windows have yet to be sized.
Circuit BuildCircuit(const Dataflow& dataflow, int unit, const UnitSchedule& schedule);

// The streams that a unit reads, with the parts that each group needs.
std::vector<Window> FindWindows(const Dataflow& dataflow, const Unit& unit,
                                const UnitSchedule& schedule);

}  // namespace hone::hardware
