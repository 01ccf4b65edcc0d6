// A loop nest annotated with how often each part runs, found without running it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/loop/statement.h"

namespace hone::loop {

struct Profile {
  const Statement* statement = nullptr;
  double runs = 0;        // In the whole phase.
  double iterations = 0;  // Of a loop, over all its runs.
  std::vector<Profile> children;
  uint64_t steering = 0;  // The variables, as bits, that counts and conditions inside depend on.

  const For* loop() const { return statement->As<For>(); }
  double trips() const { return runs > 0 ? iterations / runs : 0; }
};

// Loops whose variable steers nothing are entered once. The others are entered at their first,
// middle and last iteration, which is where tails and borders are. If `body` stands within
// `depth` loops, this is its profile at their first iteration.
Profile ProfileNest(const Statement& body, size_t depth = 0);

// The loops round a statement, outermost first. Variable(i) belongs to loops[i].
using LoopStack = std::span<const Profile* const>;

// The variables in `expr`, as bits.
uint64_t VariablesOf(const Expr& expr);

// How the offset of a load or store moves with each loop round it.
struct Access {
  Access(int buffer, DType type, const Expr& offset, LoopStack loops);

  // What the loops from `depth` on touch, in units of `granule` bytes. `trips` is by loop.
  double Granules(size_t depth, std::span<const double> trips, double granule) const;

  // How many different elements a few loops touch. The others have 1 trip.
  double Elements(std::span<const double> trips) const;

  int buffer;
  double element_bytes;
  std::vector<double> strides;  // In bytes, by loop. An average where they vary.
};

}  // namespace hone::loop
