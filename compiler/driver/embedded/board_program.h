// The program that runs a model on a board. It reports through Arm's semihosting.
#pragma once

#include <cstdint>
#include <string_view>

namespace hone::driver {

// A report is a list of entries: two words, of the kind and the length, and then the bytes.
enum class BoardEntry : uint8_t { kTime, kTensor, kFailure, kSizes, kPace };
inline constexpr double kInstructionsInPace = 1 << 21;

// $0 is the address of the counters, $1 defines the tensors, and $2 reports the outputs.
inline constexpr std::string_view kBoardProgram = R"c(
#include <stdint.h>
#include <string.h>
#include "model.h"
enum { kTime, kTensor, kFailure, kSizes, kPace };
enum { kOpen = 1, kWrite = 5, kExit = 0x18, kStackWords = 1 << 16 };
extern char flash_start[], flash_end[], ram_start[], ram_end[];
static uint32_t stack[kStackWords] __attribute__((aligned(8)));
static uint32_t console, started[2];
$1
static uint32_t ask_host(uint32_t service, const void* arguments) {
  register uint32_t r0 __asm__("r0") = service;
  register const void* r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}
static void send(const void* bytes, uint32_t count) {
  while (count > 0) {
    const uint32_t left = ask_host(kWrite, (uint32_t[]){console, (uint32_t)bytes, count});
    bytes = (const char*)bytes + (count - left);
    count = left;
  }
}
static void report(uint32_t kind, const void* bytes, uint32_t count) {
  send((uint32_t[]){kind, count}, 8);
  send(bytes, count);
}

/* Hundredths of a second, and ticks. */
#define COUNTERS ((volatile uint32_t*)$0u)
void hone_step_starts(void) {
  started[0] = COUNTERS[0];
  started[1] = COUNTERS[1];
}
void hone_step_ends(void) {
  const uint32_t ticks = COUNTERS[1] - started[1];
  report(kTime, (uint32_t[]){COUNTERS[0] - started[0], ticks}, 8);
}
void hone_step_gave(const void* tensor, uint32_t bytes) { report(kTensor, tensor, bytes); }

static void start(void) {
  *(volatile uint32_t*)0xe000ed88u |= 15u << 20; /* Turns the floating-point unit on. */
  __asm__ volatile("dsb; isb" ::: "memory");
  console = ask_host(kOpen, (uint32_t[]){(uint32_t)":tt", 4, 3});
  uint32_t turns = 1 << 20;
  hone_step_starts();
  __asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(turns) : : "cc");
  report(kPace, (uint32_t[]){COUNTERS[1] - started[1], 0}, 8);
  uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  volatile uint32_t* word = stack;
  while (word < top) *word++ = 0xa5a5a5a5u;
  hone_step_starts();
  const int32_t status = tvmgen_default_run(&inputs, &outputs);
  hone_step_ends();
  for (word = stack; *word == 0xa5a5a5a5u;) ++word;
  if (status != 0) {
    const char* what = tvmgen_default_last_failure.what;
    report(kFailure, what, strlen(what));
  }
$2  report(kSizes, (uint32_t[]){flash_end - flash_start, ram_end - ram_start + 4 * (top - word)}, 8);
  ask_host(kExit, (void*)0x20026);
}
static void fault(void) { ask_host(kExit, 0); }
__attribute__((used, section(".vectors"))) static const void* const vectors[] = {
    stack + kStackWords, start, fault, fault};
)c";

// $0 is the address of the board's largest memory. QEMU loads each section where it runs.
inline constexpr std::string_view kBoardLayout = R"(SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .program $0 : { *program.o(.text* .rodata* .data* .bss*) }
  .flash : { flash_start = .; *(.text* .rodata* .ARM.exidx*) flash_end = .; }
  .ram : { ram_start = .; *(.data* .bss* COMMON) ram_end = .; }
}
)";

}  // namespace hone::driver
