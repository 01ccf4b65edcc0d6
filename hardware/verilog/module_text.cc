#include "hardware/verilog/module_text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace hone::hardware {
namespace {

std::string NetName(NetId id) { return absl::StrCat("n", id); }

}  // namespace

std::string Bus(int64_t bits) { return absl::StrCat("[", bits - 1, ":0] "); }

std::string Literal(Wide value, int bits) {
  const absl::uint128 mask = bits < 128 ? (absl::uint128(1) << bits) - 1 : absl::Uint128Max();
  if (value < 0 && bits > 1 && Range::Signed(std::min(bits, 127)).Contains({value, -value}))
    return absl::StrFormat("(-%d'd%d)", bits, -value);
  return absl::StrFormat("%d'd%d", bits, absl::uint128(value) & mask);
}

void ModuleText::Register(const std::string& name, int bits, const std::string& next) {
  Line("reg ", Bus(bits), name, ";");
  Line("always @(posedge clock) ", name, " <= reset ? ", Literal(0, bits), " : ", next, ";");
}

std::string ModuleText::Delayed(const std::string& name, int bits, int cycles) {
  std::string last = name;
  for (int cycle = 1; cycle <= cycles; ++cycle) {
    const std::string next = absl::StrCat(name, "_", cycle);
    Register(next, bits, std::exchange(last, next));
  }
  return last;
}

std::string ModuleText::Bits(NetId id, int bits, int low) {
  const Range range = nets_.RangeOf(id);
  if (nets_.ConstantOf(id)) return Literal(range.low >> low, bits);
  const int own = range.Bits();
  const int kept = std::clamp(own - low, 0, bits);
  std::string part = NetName(id);
  const std::string sign = range.HasSign() ? absl::StrCat(part, "[", own - 1, "]") : "1'b0";
  if (kept < own) {
    LeaveUnread(part);
    absl::StrAppend(&part, "[", low + kept - 1, ":", low, "]");
  }
  if (kept == bits) return part;
  const std::string extension = absl::StrCat("{", bits - kept, "{", sign, "}}");
  return kept == 0 ? extension : absl::StrCat("{", extension, ", ", part, "}");
}

std::string ModuleText::SignedOperand(NetId id, int bits) {
  return absl::StrCat("$signed(", Bits(id, bits), ")");
}

std::string ModuleText::ValueOf(NetId id) {
  const Net& net = nets_[id];
  const int bits = net.range.Bits();
  const auto operand = [&](int place) { return Bits(net.operands[place], bits); };
  const auto range_of = [&](int place) { return nets_.RangeOf(net.operands[place]); };
  const auto whole = [&](int place) { return Bits(net.operands[place], range_of(place).Bits()); };
  const auto infix = [&](const char* sign) { return absl::StrCat(operand(0), sign, operand(1)); };
  const auto compared = [&](const char* sign) {
    const int width = range_of(0).Hull(range_of(1)).SignedBits();
    return absl::StrCat(SignedOperand(net.operands[0], width), sign,
                        SignedOperand(net.operands[1], width));
  };
  switch (net.gate) {
    case Gate::kConstant:
      return Literal(net.range.low, bits);
    case Gate::kGiven:
      return net.signal;
    case Gate::kRegister:
      return operand(0);
    case Gate::kField:
      return Bits(net.operands[0], bits, net.amount);
    case Gate::kScale:
      return absl::StrCat("{", whole(0), ", ", Literal(0, net.amount), "}");
    case Gate::kAppend:
      return absl::StrCat("{", Bits(net.operands[0], bits - 1), ", ", whole(1), "}");
    case Gate::kAdd:
      return infix(" + ");
    case Gate::kSubtract:
      return infix(" - ");
    case Gate::kMultiply: {
      const int left = range_of(0).SignedBits();
      const int right = range_of(1).SignedBits();
      const std::string product = NetName(id) + "_product";
      Line("wire signed ", Bus(left + right), product, " = ", SignedOperand(net.operands[0], left),
           " * ", SignedOperand(net.operands[1], right), ";");
      LeaveUnread(product);
      return absl::StrCat(product, "[", bits - 1, ":0]");
    }
    case Gate::kLess:
      return compared(" < ");
    case Gate::kEqual:
      return compared(" == ");
    case Gate::kAnd:
      return infix(" & ");
    case Gate::kOr:
      return infix(" | ");
    case Gate::kXor:
      return infix(" ^ ");
    case Gate::kSelect:
      return absl::StrCat(whole(0), " ? ", operand(1), " : ", operand(2));
    case Gate::kShiftLeft:
      return absl::StrCat(operand(0), " << ", whole(1));
    case Gate::kShiftRight:
      return net.range.HasSign()
                 ? absl::StrCat(SignedOperand(net.operands[0], bits), " >>> ", whole(1))
                 : absl::StrCat(operand(0), " >> ", whole(1));
  }
  return "";
}

void ModuleText::Define(NetId id) {
  if (nets_.ConstantOf(id)) return;
  const std::string value = ValueOf(id);
  const std::string declared = Bus(nets_.RangeOf(id).Bits()) + NetName(id);
  if (nets_[id].gate == Gate::kRegister) {
    Line("reg ", declared, "; always @(posedge clock) ", NetName(id), " <= ", value, ";");
  } else {
    Line("wire ", declared, " = ", value, ";");
  }
}

std::string ModuleText::Finish() && {
  constexpr int kNamesInLine = 10;
  Heading("These have bits that rounding drops, or that the range of their values makes needless.");
  text_ += "  wire unused = &{1'b0";
  for (int count = 0; const std::string& signal : unread_)
    absl::StrAppend(&text_, ++count % kNamesInLine == 0 ? ",\n      " : ", ", signal);
  return std::move(text_) + "};\nendmodule\n";
}

}  // namespace hone::hardware
