#include "hardware/resources.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "compiler/tensor/integer_math.h"
#include "support/status.h"

namespace hone::hardware {
namespace {

double LutsOf(const Netlist& nets, const Net& net) {
  const double bits = net.range.Bits();
  const auto bits_of = [&](int operand) { return nets.RangeOf(net.operands[operand]).Bits(); };
  switch (net.gate) {
    case Gate::kRegister:  // Three in a row become a shift register, which is a LUT.
      return nets[net.operands[0]].gate == Gate::kRegister ? bits / 4 : 0;
    case Gate::kLess:
    case Gate::kEqual:
      return std::max(bits_of(0), bits_of(1));
    case Gate::kShiftLeft:
    case Gate::kShiftRight:
      return bits * bits_of(1);
    default:
      return net.gate < Gate::kAdd || net.gate == Gate::kMultiply ? 0 : bits;
  }
}

}  // namespace

Resources& Resources::operator+=(const Resources& other) {
  dsp += other.dsp;
  bram += other.bram;
  lut += other.lut;
  return *this;
}

absl::StatusOr<Resources> ParseBudget(std::string_view text) {
  Resources budget = {.dsp = 220, .bram = 140, .lut = 50000};
  std::map<std::string, double*> unset = {
      {"dsp", &budget.dsp}, {"bram", &budget.bram}, {"lut", &budget.lut}};
  for (const std::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> sides =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    const auto found = unset.find(absl::AsciiStrToLower(absl::StripAsciiWhitespace(sides.first)));
    uint32_t count = 0;
    if (found == unset.end() || !absl::SimpleAtoi(sides.second, &count)) {
      return InvalidError("--budget: cannot read '", part, "'; give each of dsp, bram and lut at ",
                          "most once, with a whole number, as in dsp=220,bram=140,lut=50000");
    }
    *found->second = count;
    unset.erase(found);
  }
  return budget;
}

std::string ToString(const Resources& resources) {
  return absl::StrFormat("dsp=%.0f,bram=%.10g,lut=%.0f", resources.dsp, resources.bram,
                         resources.lut);
}

Json ToJson(const Resources& resources) {
  return {{"dsp", std::llround(resources.dsp)},
          {"bram", resources.bram},
          {"lut", std::llround(resources.lut)}};
}

std::optional<Resources> ResourcesFromJson(const std::string& text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  for (const char* kind : {"dsp", "bram", "lut"}) {
    if (!json.contains(kind) || !json[kind].is_number()) return std::nullopt;
  }
  return Resources{json["dsp"], json["bram"], json["lut"]};
}

double MemoryShape::Blocks() const {
  int64_t halves = INT64_MAX;
  // The depths and widths of a RAMB18E1.
  for (const auto& [depth, width] :
       {std::pair(512, 36), {1024, 18}, {2048, 9}, {4096, 4}, {8192, 2}, {16384, 1}})
    halves = std::min(halves, CeilDivInt(words, depth) * CeilDivInt(word_bits, width));
  return static_cast<double>(halves) / 2;
}

double MemoryShape::Luts() const {
  // A LUT holds 64 bits. Of four that are written, one serves the write port.
  const double deep = static_cast<double>(CeilDivInt(words, 64));
  const double chosen = deep > 1 ? deep / 2 : 0;
  if (!is_written) return static_cast<double>(word_bits) * (deep + chosen);
  return 4 * static_cast<double>(CeilDivInt(word_bits, words <= 32 ? 6 : 3)) * deep +
         static_cast<double>(word_bits) * chosen;
}

Resources Estimate(const Circuit& circuit, int64_t luts_for_block) {
  Resources total;
  const auto add_memory = [&](const MemoryShape& memory) {
    total += memory.IsBlockRam(luts_for_block) ? Resources{.bram = memory.Blocks()}
                                               : Resources{.lut = memory.Luts()};
  };
  for (const NetId id : circuit.LiveNets()) {
    const Net& net = circuit.nets[id];
    total += {.dsp = net.gate == Gate::kMultiply ? 1.0 : 0.0, .lut = LutsOf(circuit.nets, net)};
  }
  for (const Counter& counter : circuit.counters) total.lut += 2 * counter.range.Bits();
  for (const NetId result : circuit.results) total.lut += circuit.nets.RangeOf(result).Bits();
  for (const Table& table : circuit.tables) add_memory(MemoryShape::Of(table));
  for (const Window& window : circuit.windows) {
    constexpr int kAddersOfControl = 6;
    total.lut += kAddersOfControl * AddressBits(window.elements + window.words * window.banks);
    for (size_t port = 0; port < window.ports.size(); ++port) {
      add_memory(MemoryShape::Of(window));
      total.lut += AddressBits(window.words);
    }
  }
  // Without a synthesis to check it, too many is the safer error.
  constexpr double kMarginOfLuts = 1.15;
  total.lut *= kMarginOfLuts;
  return total;
}

}  // namespace hone::hardware
