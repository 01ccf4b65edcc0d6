#include "hardware/circuit/netlist.h"

#include <algorithm>
#include <utility>

namespace hone::hardware {
namespace {

Wide Power(Wide bits) { return Wide(1) << static_cast<int>(bits); }

}  // namespace

Range ProductRange(Range a, Range b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

std::optional<Wide> Netlist::ConstantOf(NetId net) const {
  return nets_[net].gate == Gate::kConstant ? std::optional(nets_[net].range.low) : std::nullopt;
}

std::vector<NetId> Netlist::Live(std::span<const NetId> roots) const {
  std::vector<bool> is_live(nets_.size());
  for (const NetId root : roots) is_live[root] = true;
  std::vector<NetId> live;
  for (NetId net = static_cast<NetId>(nets_.size()) - 1; net >= 0; --net) {
    if (!is_live[net]) continue;
    live.push_back(net);
    for (const NetId operand : nets_[net].operands) is_live[operand] = true;
  }
  std::ranges::reverse(live);
  return live;
}

NetId Netlist::Intern(Net net) {
  if (net.range.low == net.range.high) net = {Gate::kConstant, net.range};
  const auto [found, is_new] = known_.try_emplace(
      {net.gate, net.range.low, net.range.high, net.operands, net.amount, net.signal},
      static_cast<NetId>(nets_.size()));
  if (is_new) nets_.push_back(std::move(net));
  return found->second;
}

NetId Netlist::Make(Gate gate, Range range, std::vector<NetId> operands, int amount) {
  const int cost =
      gate < Gate::kAdd ? 0 : (gate == Gate::kMultiply ? std::max(longest_chain_, 1) : 1);
  Net net = {gate, range, std::move(operands), amount};
  for (const NetId operand : net.operands) {
    const bool is_too_long =
        longest_chain_ > 0 && cost > 0 && nets_[operand].chained + cost > longest_chain_;
    net.time = std::max(net.time, nets_[operand].time + (is_too_long ? 1 : 0));
  }
  for (NetId& operand : net.operands) {
    operand = DelayTo(operand, net.time);
    net.chained = std::max(net.chained, nets_[operand].chained + cost);
  }
  return Intern(std::move(net));
}

NetId Netlist::Constant(Wide value) { return Intern({Gate::kConstant, {value, value}}); }

NetId Netlist::Given(std::string signal, Range range, int time) {
  return Intern({.gate = Gate::kGiven, .range = range, .signal = std::move(signal), .time = time});
}

NetId Netlist::DelayTo(NetId net, int time) {
  while (!ConstantOf(net) && nets_[net].time < time) {
    net = Intern({.gate = Gate::kRegister,
                  .range = RangeOf(net),
                  .operands = {net},
                  .time = nets_[net].time + 1});
  }
  return net;
}

NetId Netlist::Wrap(NetId net, Range range) {
  if (range.Contains(RangeOf(net))) return net;
  if (const std::optional<Wide> value = ConstantOf(net))
    return Constant(((*value - range.low) & (range.high - range.low)) + range.low);
  return Make(Gate::kField, range, {net});
}

NetId Netlist::Narrow(NetId net, Range range) {
  const Range own = RangeOf(net);
  if (range.Contains(own)) return net;
  return Make(
      Gate::kField,
      {std::clamp(own.low, range.low, range.high), std::clamp(own.high, range.low, range.high)},
      {net});
}

NetId Netlist::ScaleUp(NetId net, int bits) {
  if (bits == 0) return net;
  return Make(Gate::kScale, ProductRange(RangeOf(net), {Power(bits), Power(bits)}), {net}, bits);
}

NetId Netlist::ScaleDown(NetId net, int bits) {
  if (bits == 0) return net;
  return Make(Gate::kField, {RangeOf(net).low >> bits, RangeOf(net).high >> bits}, {net}, bits);
}

NetId Netlist::Append(NetId net, NetId bit) {
  if (ConstantOf(net) == 0) return bit;
  const Range range = RangeOf(net);
  return Make(Gate::kAppend, {2 * range.low + RangeOf(bit).low, 2 * range.high + RangeOf(bit).high},
              {net, bit});
}

NetId Netlist::Add(NetId a, NetId b) {
  if (ConstantOf(a) == 0) return b;
  if (ConstantOf(b) == 0) return a;
  return Make(Gate::kAdd, {RangeOf(a).low + RangeOf(b).low, RangeOf(a).high + RangeOf(b).high},
              {a, b});
}

NetId Netlist::Subtract(NetId a, NetId b) {
  if (ConstantOf(b) == 0) return a;
  return Make(Gate::kSubtract, {RangeOf(a).low - RangeOf(b).high, RangeOf(a).high - RangeOf(b).low},
              {a, b});
}

NetId Netlist::MultiplyInSlice(NetId a, NetId b) {
  return Make(Gate::kMultiply, ProductRange(RangeOf(a), RangeOf(b)), {a, b});
}

NetId Netlist::Less(NetId a, NetId b) {
  const Range x = RangeOf(a);
  const Range y = RangeOf(b);
  return Make(Gate::kLess, {x.high < y.low ? 1 : 0, x.low < y.high ? 1 : 0}, {a, b});
}

NetId Netlist::Equal(NetId a, NetId b) {
  if (a == b) return Constant(1);
  const bool may_meet = RangeOf(a).low <= RangeOf(b).high && RangeOf(b).low <= RangeOf(a).high;
  return Make(Gate::kEqual, {0, may_meet ? 1 : 0}, {a, b});
}

NetId Netlist::Bitwise(Gate gate, NetId a, NetId b) {
  const Range x = RangeOf(a);
  const Range y = RangeOf(b);
  if (ConstantOf(a) && ConstantOf(b)) {
    if (gate == Gate::kAnd) return Constant(x.low & y.low);
    return Constant(gate == Gate::kOr ? x.low | y.low : x.low ^ y.low);
  }
  const Range both = x.Hull(y);
  Range range = both.HasSign() ? Range::Signed(both.Bits()) : Range::Unsigned(both.Bits());
  for (const Range& mask : {x, y}) {
    if (gate == Gate::kAnd && !mask.HasSign())
      range = {0, range.HasSign() ? mask.high : std::min(range.high, mask.high)};
  }
  return Make(gate, range, {a, b});
}

NetId Netlist::Select(NetId condition, NetId if_true, NetId if_false) {
  if (const std::optional<Wide> known = ConstantOf(condition))
    return *known != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return Make(Gate::kSelect, RangeOf(if_true).Hull(RangeOf(if_false)),
              {condition, if_true, if_false});
}

NetId Netlist::ShiftLeft(NetId net, NetId count) {
  const Range counts = RangeOf(count);
  if (ConstantOf(count)) return ScaleUp(net, static_cast<int>(counts.low));
  return Make(Gate::kShiftLeft, ProductRange(RangeOf(net), {Power(counts.low), Power(counts.high)}),
              {net, count});
}

NetId Netlist::ShiftRight(NetId net, NetId count) {
  // What it shifts at least is only wiring.
  const int least = static_cast<int>(RangeOf(count).low);
  net = ScaleDown(net, least);
  if (ConstantOf(count)) return net;
  const NetId rest = Subtract(count, Constant(least));
  return Make(Gate::kShiftRight, RangeOf(net).Hull({}), {net, rest});
}

}  // namespace hone::hardware
