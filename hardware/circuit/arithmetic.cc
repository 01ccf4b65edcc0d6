#include "hardware/circuit/arithmetic.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/log/log.h"

namespace hone::hardware {
namespace {

// The signed operands of a DSP48E1.
constexpr int kLongPort = 25;
constexpr int kShortPort = 18;

// As a sum of few powers of two, each with a sign: the non-adjacent form, highest first.
std::vector<std::pair<int, bool>> SignedDigits(Wide value) {
  std::vector<std::pair<int, bool>> digits;
  for (int bit = 0; value != 0; ++bit, value >>= 1) {
    if ((value & 1) == 0) continue;
    const bool is_negative = (value & 3) == 3;
    digits.emplace(digits.begin(), bit, is_negative);
    value += is_negative ? 1 : -1;
  }
  return digits;
}

// Unsigned pieces that fit a port, and a last one with the sign.
std::vector<NetId> PiecesFor(Netlist& nets, NetId net, int port) {
  std::vector<NetId> pieces;
  for (; nets.RangeOf(net).SignedBits() > port; net = nets.ScaleDown(net, port - 1))
    pieces.push_back(nets.Wrap(net, Range::Unsigned(port - 1)));
  pieces.push_back(net);
  return pieces;
}

NetId Multiply(Netlist& nets, NetId a, NetId b) {
  constexpr size_t kMostDigitsInLogic = 3;
  if (nets.ConstantOf(a)) std::swap(a, b);
  NetId sum = nets.Constant(0);
  if (const std::optional<Wide> factor = nets.ConstantOf(b)) {
    if (const auto digits = SignedDigits(*factor); digits.size() <= kMostDigitsInLogic) {
      for (const auto& [bit, is_negative] : digits) {
        const NetId term = nets.ScaleUp(a, bit);
        sum = is_negative ? nets.Subtract(sum, term) : nets.Add(sum, term);
      }
      return nets.Narrow(sum, ProductRange(nets.RangeOf(a), nets.RangeOf(b)));
    }
  }
  // Synthesis would cut a wide product up too, but into more slices.
  const auto slices = [&](NetId x, NetId y) {
    return PiecesFor(nets, x, kLongPort).size() * PiecesFor(nets, y, kShortPort).size();
  };
  if (slices(b, a) < slices(a, b)) std::swap(a, b);
  const std::vector<NetId> longs = PiecesFor(nets, a, kLongPort);
  const std::vector<NetId> shorts = PiecesFor(nets, b, kShortPort);
  for (int i = 0; i < std::ssize(longs); ++i) {
    for (int j = 0; j < std::ssize(shorts); ++j) {
      sum = nets.Add(sum, nets.ScaleUp(nets.MultiplyInSlice(longs[i], shorts[j]),
                                       i * (kLongPort - 1) + j * (kShortPort - 1)));
    }
  }
  return nets.Narrow(sum, ProductRange(nets.RangeOf(a), nets.RangeOf(b)));
}

NetId IsNegative(Netlist& nets, NetId net) { return nets.Less(net, nets.Constant(0)); }

NetId NegateIf(Netlist& nets, NetId condition, NetId net) {
  return nets.Select(condition, nets.Subtract(nets.Constant(0), net), net);
}

NetId Magnitude(Netlist& nets, NetId net) {
  const Range range = nets.RangeOf(net);
  return nets.Narrow(NegateIf(nets, IsNegative(nets, net), net),
                     {0, std::max(range.high, -range.low)});
}

struct Division {
  NetId quotient;
  NetId remainder;
};

// Rounds down, so only a power of two may divide a negative number.
std::optional<Division> DivideByWiring(Netlist& nets, NetId a, NetId b) {
  const Wide divisor = nets.ConstantOf(b).value_or(0);
  if (divisor <= 0 || (divisor & (divisor - 1)) != 0) return std::nullopt;
  return Division{nets.ScaleDown(a, nets.RangeOf(b).Bits() - 1), nets.Wrap(a, {0, divisor - 1})};
}

// Long division, with a row of gates for each bit.
Division DivideMagnitudes(Netlist& nets, NetId a, NetId b) {
  if (const std::optional<Division> wired = DivideByWiring(nets, a, b)) return *wired;
  const Range divisors = nets.RangeOf(b);
  Division result = {nets.Constant(0), nets.Constant(0)};
  if (divisors.high == 0) return result;
  for (int bit = nets.RangeOf(a).Bits() - 1; bit >= 0; --bit) {
    const NetId partial = nets.Append(result.remainder, nets.Wrap(nets.ScaleDown(a, bit), {0, 1}));
    const NetId reduced = nets.Subtract(partial, b);
    const NetId is_short =
        nets.Wrap(nets.ScaleDown(reduced, nets.RangeOf(reduced).SignedBits() - 1), {0, 1});
    result.remainder = nets.Narrow(nets.Select(is_short, partial, reduced), {0, divisors.high - 1});
    result.quotient = nets.Append(result.quotient, nets.Not(is_short));
  }
  const NetId zero = nets.Constant(0);
  const NetId by_zero = nets.Equal(b, zero);
  return {nets.Select(by_zero, zero,
                      nets.Narrow(result.quotient,
                                  {0, nets.RangeOf(a).high / std::max(divisors.low, Wide(1))})),
          nets.Select(by_zero, zero, result.remainder)};
}

Division DivideTowardZero(Netlist& nets, NetId a, NetId b) {
  const auto [quotient, remainder] = DivideMagnitudes(nets, Magnitude(nets, a), Magnitude(nets, b));
  return {
      NegateIf(nets, nets.Bitwise(Gate::kXor, IsNegative(nets, a), IsNegative(nets, b)), quotient),
      NegateIf(nets, IsNegative(nets, a), remainder)};
}

Division DivideDown(Netlist& nets, NetId a, NetId b) {
  if (const std::optional<Division> wired = DivideByWiring(nets, a, b)) return *wired;
  const auto [quotient, remainder] = DivideTowardZero(nets, a, b);
  const NetId is_above =
      nets.Bitwise(Gate::kAnd, nets.Not(nets.Equal(remainder, nets.Constant(0))),
                   nets.Bitwise(Gate::kXor, IsNegative(nets, remainder), IsNegative(nets, b)));
  return {nets.Subtract(quotient, is_above),
          nets.Select(is_above, nets.Add(remainder, b), remainder)};
}

NetId Convert(Netlist& nets, NetId net, DType type) {
  if (type != DType::kBool || Range::Of(type).Contains(nets.RangeOf(net)))
    return nets.Wrap(net, Range::Of(type));
  return nets.Not(nets.Equal(net, nets.Constant(0)));
}

}  // namespace

NetId Operate(Netlist& nets, ExprKind kind, NetId a, NetId b) {
  const Range x = nets.RangeOf(a);
  const Range y = nets.RangeOf(b);
  // A product has the same low 64 bits either way, and then its range fits in 128.
  const auto signed_word = [&](NetId net) { return nets.Wrap(net, Range::Of(DType::kInt64)); };
  switch (kind) {
    case ExprKind::kAdd:
      return nets.Add(a, b);
    case ExprKind::kSub:
      return nets.Subtract(a, b);
    case ExprKind::kMul:
      return Multiply(nets, signed_word(a), signed_word(b));
    case ExprKind::kDiv:
      return DivideTowardZero(nets, a, b).quotient;
    case ExprKind::kRem:
      return DivideTowardZero(nets, a, b).remainder;
    case ExprKind::kFloorDiv:
      return DivideDown(nets, a, b).quotient;
    case ExprKind::kFloorMod:
      return DivideDown(nets, a, b).remainder;
    case ExprKind::kMin:
      if (x.high <= y.low) return a;
      return nets.Narrow(nets.Select(nets.Less(a, b), a, b),
                         {std::min(x.low, y.low), std::min(x.high, y.high)});
    case ExprKind::kMax:
      if (x.high <= y.low) return b;
      return nets.Narrow(nets.Select(nets.Less(a, b), b, a),
                         {std::max(x.low, y.low), std::max(x.high, y.high)});
    case ExprKind::kLess:
      return nets.Less(a, b);
    case ExprKind::kLessEqual:
      return nets.Not(nets.Less(b, a));
    case ExprKind::kEqual:
      return nets.Equal(a, b);
    case ExprKind::kNotEqual:
      return nets.Not(nets.Equal(a, b));
    case ExprKind::kAnd:
      return nets.Bitwise(Gate::kAnd, a, b);
    case ExprKind::kOr:
      return nets.Bitwise(Gate::kOr, a, b);
    case ExprKind::kXor:
      return nets.Bitwise(Gate::kXor, a, b);
    case ExprKind::kShiftLeft:
      return nets.ShiftLeft(signed_word(a), b);
    case ExprKind::kShiftRight:
      return nets.ShiftRight(a, b);
    default:
      LOG(FATAL) << Spelling(kind) << " is no operation on two integers";
  }
}

NetId Operate(Netlist& nets, const Expr& expr, std::span<const NetId> operands) {
  const NetId a = operands[0];
  const auto exact = [&] {
    switch (expr.kind()) {
      case ExprKind::kCast:
      case ExprKind::kBitcast:
        return a;
      case ExprKind::kSelect:
        return nets.Select(a, operands[1], operands[2]);
      case ExprKind::kNot:
        return expr.type() == DType::kBool ? nets.Not(a) : nets.Subtract(nets.Constant(-1), a);
      case ExprKind::kNeg:
        return nets.Subtract(nets.Constant(0), a);
      case ExprKind::kAbs:
        return Magnitude(nets, a);
      case ExprKind::kShiftLeft:
      case ExprKind::kShiftRight:
        return Operate(nets, expr.kind(), a,
                       nets.Wrap(operands[1], {0, 8 * ByteWidth(expr.type()) - 1}));
      default:
        return Operate(nets, expr.kind(), a, operands[1]);
    }
  };
  return Convert(nets, exact(), expr.type());
}

std::optional<std::array<NetId, 2>> MultiplyPair(Netlist& nets, NetId shared, NetId a, NetId b) {
  if (nets.ConstantOf(shared) || nets.ConstantOf(a) || nets.ConstantOf(b) ||
      nets.RangeOf(shared).SignedBits() > kShortPort ||
      nets.RangeOf(a).Hull(nets.RangeOf(b)).SignedBits() > kShortPort)
    return std::nullopt;
  const Range low_range = ProductRange(nets.RangeOf(shared), nets.RangeOf(a));
  const int shift = low_range.SignedBits();
  const NetId both = nets.Add(nets.ScaleUp(b, shift), a);
  if (nets.RangeOf(both).SignedBits() > kLongPort) return std::nullopt;
  const NetId product = nets.MultiplyInSlice(both, shared);
  // A negative low product has borrowed from the high one.
  const NetId borrow = nets.Wrap(nets.ScaleDown(product, shift - 1), {0, 1});
  return {{nets.Narrow(nets.Wrap(product, Range::Signed(shift)), low_range),
           nets.Narrow(nets.Add(nets.ScaleDown(product, shift), borrow),
                       ProductRange(nets.RangeOf(shared), nets.RangeOf(b)))}};
}

NetId OperateOnAll(Netlist& nets, ExprKind kind, std::vector<NetId> values, DType type) {
  for (size_t next = 0; next + 1 < values.size(); next += 2)
    values.push_back(Convert(nets, Operate(nets, kind, values[next], values[next + 1]), type));
  return values.back();
}

}  // namespace hone::hardware
