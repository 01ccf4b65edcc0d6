#include "tests/instructions/tile_model.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

namespace hone {
namespace {

struct Tile {
  int rows;
  int row_bytes;
  std::array<std::array<uint8_t, 64>, 16> bytes;
};

struct {
  bool is_configured;
  std::array<Tile, 8> tiles;
} unit;

#if defined(__x86_64__)

// Where the processor would raise #UD or #GP.
void Require(bool condition, const char* problem) {
  if (condition) return;
  std::fputs(problem, stderr);
  _exit(1);
}

template <typename T>
T Read(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

Tile& Use(unsigned number) {
  Require(unit.is_configured && number < 8 && unit.tiles[number].rows > 0 &&
              unit.tiles[number].row_bytes % 4 == 0,
          "a tile is not configured");
  return unit.tiles[number];
}

void Configure(const uint8_t* bytes) {
  unit = {.is_configured = true};
  Require(bytes[0] == 1 && std::count(bytes + 1, bytes + 16, 0) == 15, "bad palette");
  for (size_t i = 0; i < 16; ++i) {
    const Tile tile = {bytes[48 + i], Read<uint16_t>(bytes + 16 + 2 * i)};
    Require(tile.rows <= (i < 8 ? 16 : 0) && tile.row_bytes <= 64 &&
                (tile.rows == 0) == (tile.row_bytes == 0),
            "bad shape");
    if (i < 8) unit.tiles[i] = tile;
  }
}

// `add` takes the sum's four bytes, and a word of each operand.
void Multiply(Tile& sums, const Tile& a, const Tile& b, auto add) {
  Require(&sums != &a && &sums != &b && &a != &b && sums.rows == a.rows &&
              a.row_bytes / 4 == b.rows && sums.row_bytes == b.row_bytes,
          "the tiles of a product do not fit");
  for (int m = 0; m < sums.rows; ++m) {
    for (size_t k = 0; std::cmp_less(k, b.rows); ++k) {
      for (int n = 0; n < sums.row_bytes; n += 4) {
        const auto sum = add(&sums.bytes[m][n], &a.bytes[m][4 * k], &b.bytes[k][n]);
        std::memcpy(&sums.bytes[m][n], &sum, 4);
      }
    }
  }
}

enum Prefix : uint8_t { kNone, k66, kF3, kF2 };

struct Instruction {
  Prefix prefix;
  uint8_t opcode;
  unsigned reg, rm, vvvv;
  bool has_memory;
  uint8_t* base;  // With the displacement.
  int64_t index;  // Scaled.
};

// A three-byte VEX prefix for map 0F38, an opcode, ModRM, and perhaps SIB and a displacement.
Instruction Decode(std::span<greg_t> registers) {
  constexpr std::array kByNumber = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
  const auto* code = std::bit_cast<const uint8_t*>(registers[REG_RIP]);
  Require(code[0] == 0xc4 && code[1] % 32 == 2 && (code[2] & 0x84U) == 0, "an illegal instruction");
  const unsigned high_index = (code[1] & 0x40U) == 0 ? 8 : 0;
  const unsigned high_base = (code[1] & 0x20U) == 0 ? 8 : 0;
  const unsigned mode = code[4] / 64;
  Instruction found = {static_cast<Prefix>(code[2] % 4), code[3],  code[4] / 8U % 8, code[4] % 8U,
                       15 - code[2] / 8U % 16,           mode != 3};
  code += 5;
  if (found.has_memory) {
    const bool has_sib = found.rm == 4;
    const unsigned sib = has_sib ? *code++ : 0;
    const unsigned base = has_sib ? sib % 8 : found.rm;
    if (const unsigned index = sib / 8 % 8 + high_index; has_sib && index != 4)
      found.index = registers[kByNumber[index]] << (sib / 64);
    const bool lacks_base = mode == 0 && base == 5;
    int64_t address = lacks_base ? 0 : registers[kByNumber[base + high_base]];
    if (mode == 1) address += Read<int8_t>(code++);
    if (mode == 2 || lacks_base) address += Read<int32_t>(std::exchange(code, code + 4));
    if (lacks_base && !has_sib) address += std::bit_cast<int64_t>(code);
    found.base = std::bit_cast<uint8_t*>(address);
  }
  registers[REG_RIP] = std::bit_cast<greg_t>(code);
  return found;
}

void Execute(const Instruction& i) {
  if (i.opcode == 0x49 && i.prefix == kNone) {
    if (i.has_memory) return Configure(i.base + i.index);
    unit = {};  // TILERELEASE
  } else if (i.opcode == 0x49 && i.prefix == kF2) {
    Use(i.reg).bytes = {};
  } else if (i.opcode == 0x4b) {
    Tile& tile = Use(i.reg);
    for (int row = 0; row < tile.rows; ++row) {
      uint8_t* memory = i.base + row * i.index;
      uint8_t* own = tile.bytes[row].data();
      std::memcpy(i.prefix == kF3 ? memory : own, i.prefix == kF3 ? own : memory, tile.row_bytes);
    }
  } else if (i.opcode == 0x5e) {  // TDPBUUD, TDPBUSD, TDPBSUD and TDPBSSD, by their prefixes.
    Multiply(Use(i.reg), Use(i.rm), Use(i.vvvv),
             [&](uint8_t* sum, const uint8_t* a, const uint8_t* b) {
               auto total = Read<uint32_t>(sum);
               for (int k = 0; k < 4; ++k) {
                 total += (i.prefix >= kF3 ? Read<int8_t>(a + k) : a[k]) *
                          (i.prefix % 2 == 1 ? Read<int8_t>(b + k) : b[k]);
               }
               return total;
             });
  } else {
    Require(i.opcode == 0x5c && i.prefix == kF3, "an illegal instruction");
    Multiply(Use(i.reg), Use(i.rm), Use(i.vvvv),
             [](uint8_t* sum, const uint8_t* a, const uint8_t* b) {
               const auto widen = [](const uint8_t* bits) {
                 return std::bit_cast<float>(uint32_t{Read<uint16_t>(bits)} << 16U);
               };
               return Read<float>(sum) + widen(a) * widen(b) + widen(a + 2) * widen(b + 2);
             });
  }
}

#endif

}  // namespace

void ModelTiles() {
#if defined(__x86_64__)
  if (syscall(SYS_arch_prctl, /*ARCH_REQ_XCOMP_PERM*/ 0x1023, /*XTILEDATA*/ 18) == 0) return;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    Execute(Decode(static_cast<ucontext_t*>(context)->uc_mcontext.gregs));
  };
  sigaction(SIGILL, &action, nullptr);
#endif
}

bool HasConfiguredTiles() { return unit.is_configured; }

}  // namespace hone
