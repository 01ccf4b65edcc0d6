// The body of a Verilog module, with every width spelt out so that no tool has to guess one.
#pragma once

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "hardware/circuit/circuit.h"

namespace hone::hardware {

// "[7:0] ".
std::string Bus(int64_t bits);
// The low bits of the value, such as "8'd3".
std::string Literal(Wide value, int bits);

class ModuleText {
 public:
  explicit ModuleText(const Netlist& nets) : nets_(nets) {}

  template <typename... Words>
  void Line(const Words&... words) {
    absl::StrAppend(&text_, "  ", absl::StrCat(words...), "\n");
  }
  template <typename... Words>
  void Heading(const Words&... words) {
    absl::StrAppend(&text_, "\n  // ", absl::StrCat(words...), "\n");
  }
  // Declares a register that takes `next` in each cycle, and 0 in a reset.
  void Register(const std::string& name, int bits, const std::string& next);
  // Declares `cycles` such registers in a row, and gives the name of the last.
  std::string Delayed(const std::string& name, int bits, int cycles);

  // Declares the net. Its operands come first.
  void Define(NetId id);
  // So many of its bits from `low` up, with its sign beyond its own.
  std::string Bits(NetId id, int bits, int low = 0);
  // Some of the signal's bits go unread on purpose.
  void LeaveUnread(const std::string& signal) { unread_.insert(signal); }

  std::string Finish() &&;

 private:
  std::string SignedOperand(NetId id, int bits);
  std::string ValueOf(NetId id);

  const Netlist& nets_;
  std::string text_;
  std::set<std::string> unread_;
};

}  // namespace hone::hardware
