// Gates on exact integers, each as wide as its range needs. Nothing in a netlist ever stalls, so a
// value's time is just the number of registers before it, and operands are delayed to meet.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "hardware/circuit/range.h"

namespace hone::hardware {

enum class Gate : uint8_t {
  kConstant,
  kGiven,  // A signal of the module around it.
  kRegister,
  // Only wires.
  kField,   // The bits from `amount` up that fit the range.
  kScale,   // Times 2 ** `amount`.
  kAppend,  // Twice the first, plus a bit.
  // Logic.
  kAdd,
  kSubtract,
  kMultiply,  // No more than one DSP slice takes.
  kLess,
  kEqual,
  kAnd,
  kOr,
  kXor,
  kSelect,
  kShiftLeft,
  kShiftRight,
};

using NetId = int;

struct Net {
  Gate gate = Gate::kConstant;
  Range range;
  std::vector<NetId> operands = {};
  int amount = 0;
  std::string signal = {};
  int time = 0;
  int chained = 0;  // Logic gates since the last register.
};

class Netlist {
 public:
  // With 0, it adds no registers of its own.
  void set_longest_chain(int gates) { longest_chain_ = gates; }

  const Net& operator[](NetId net) const { return nets_[net]; }
  Range RangeOf(NetId net) const { return nets_[net].range; }
  std::optional<Wide> ConstantOf(NetId net) const;
  // Those that `roots` depend on, operands first.
  std::vector<NetId> Live(std::span<const NetId> roots) const;

  NetId Constant(Wide value);
  NetId Given(std::string signal, Range range, int time);
  NetId DelayTo(NetId net, int time);

  // The value wrapped into a range of whole bits.
  NetId Wrap(NetId net, Range range);
  // The same value, which the caller knows to lie in `range`.
  NetId Narrow(NetId net, Range range);
  NetId ScaleUp(NetId net, int bits);
  NetId ScaleDown(NetId net, int bits);  // Rounds down.
  NetId Append(NetId net, NetId bit);

  NetId Add(NetId a, NetId b);
  NetId Subtract(NetId a, NetId b);
  NetId MultiplyInSlice(NetId a, NetId b);
  NetId Less(NetId a, NetId b);
  NetId Equal(NetId a, NetId b);
  NetId Bitwise(Gate gate, NetId a, NetId b);
  NetId Not(NetId condition) { return Bitwise(Gate::kXor, condition, Constant(1)); }
  NetId Select(NetId condition, NetId if_true, NetId if_false);
  NetId ShiftLeft(NetId net, NetId count);
  NetId ShiftRight(NetId net, NetId count);

 private:
  NetId Make(Gate gate, Range range, std::vector<NetId> operands, int amount = 0);
  NetId Intern(Net net);

  int longest_chain_ = 0;
  std::vector<Net> nets_;
  std::map<std::tuple<Gate, Wide, Wide, std::vector<NetId>, int, std::string>, NetId> known_;
};

// Of a * b.
Range ProductRange(Range a, Range b);

}  // namespace hone::hardware
