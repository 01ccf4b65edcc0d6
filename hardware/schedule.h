// How each unit of a dataflow becomes a circuit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hardware/dataflow.h"

namespace hone::hardware {

struct UnitSchedule {
  // For each axis, how many of its iterations run at once. Each divides its extent. Of the
  // result's axes only the last has several, which are the *lanes*. The reduction's are the *taps*.
  Shape unroll;
  int64_t banks = 1;   // The most neighbouring elements that share a word of a window.
  int64_t chain = 2;   // The most gates between two registers.
  bool pairs = false;  // Whether two lanes that share a factor share a multiplier, where they fit.

  friend auto operator<=>(const UnitSchedule&, const UnitSchedule&) = default;
};

struct Schedule {
  std::vector<UnitSchedule> units;
  // A memory is a block RAM if it would otherwise take this many LUTs for each block.
  int64_t luts_for_block = 0;

  friend auto operator<=>(const Schedule&, const Schedule&) = default;
};

UnitSchedule SerialSchedule(const Unit& unit);
// Every valid `unroll` up to that width.
std::vector<Shape> UnrollOptions(const Unit& unit, int64_t widest);

// As a trace. Reading one checks it against the dataflow.
std::string ToString(const Schedule& schedule);
absl::StatusOr<Schedule> ParseSchedule(std::string_view text, const Dataflow& dataflow);

}  // namespace hone::hardware
