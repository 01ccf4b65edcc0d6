// What a design takes of a Xilinx 7-series device, and a fast estimate of that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "hardware/circuit/circuit.h"
#include "support/json.h"

namespace hone::hardware {

struct Resources {
  double dsp = 0;
  double bram = 0;  // Blocks of 36 kilobits, which come in halves.
  double lut = 0;   // With those that serve as memory.

  Resources& operator+=(const Resources& other);
  bool Fits(const Resources& budget) const {
    return dsp <= budget.dsp && bram <= budget.bram && lut <= budget.lut;
  }
};

// Such as "dsp=220,bram=140,lut=50000", a Zynq-7020, which also gives those that are left out.
absl::StatusOr<Resources> ParseBudget(std::string_view text);
std::string ToString(const Resources& resources);
Json ToJson(const Resources& resources);
std::optional<Resources> ResourcesFromJson(const std::string& text);

struct MemoryShape {
  int64_t words = 0;
  int64_t word_bits = 0;
  bool is_written = false;

  static MemoryShape Of(const Table& table) { return {table.Words(), table.WordBits(), false}; }
  static MemoryShape Of(const Window& window) {
    return {window.words, window.banks * window.element_bits, true};
  }
  double Blocks() const;
  double Luts() const;
  bool IsBlockRam(int64_t luts_for_block) const {
    return Luts() >= Blocks() * static_cast<double>(luts_for_block);
  }
};

Resources Estimate(const Circuit& circuit, int64_t luts_for_block);

}  // namespace hone::hardware
