#include "runtime/vm_sizes.h"

#include <algorithm>
#include <cinttypes>

#include "runtime/error.h"
#include "runtime/program.h"
#include "runtime/system.h"

namespace hone::runtime {
namespace {

using enum SizeOpcode;

// Far more bytes than can be allocated, so a size that gets here fails the run.
int64_t Saturate(__int128 value) {
  constexpr __int128 kLimit = __int128{1} << 61U;
  return static_cast<int64_t>(std::clamp(value, -kLimit, kLimit));
}

int64_t Read(SizeOpcode opcode, const VmValue& input, int32_t place) {
  if (opcode == kDimension) return input.shape[place];
  if (opcode == kInt64Element) return Saturate(reinterpret_cast<const int64_t*>(input.data)[place]);
  if (opcode == kInt32Element) return reinterpret_cast<const int32_t*>(input.data)[place];
  return input.data[place] == std::byte{0} ? 0 : 1;
}

int64_t Compute(SizeOpcode opcode, int64_t a, int64_t b) {
  switch (opcode) {
    case kAdd:
      return Saturate(static_cast<__int128>(a) + b);
    case kMultiply:
      return Saturate(static_cast<__int128>(a) * b);
    case kFloorDivide:
      return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    default:
      return (opcode == kIsLess ? a < b : a == b) ? 1 : 0;
  }
}

// Null if the expectation holds.
const char* Complaint(SizeOpcode opcode, int64_t a, int64_t b) {
  if (a == b) return nullptr;
  if (opcode == kExpectAtMost) return a < b ? nullptr : "be at most";
  if (opcode == kExpectBroadcast) return a == 1 ? nullptr : "be 1 or";
  return "be";
}

}  // namespace

HoneStatus ComputeSizes(const VmSegment& segment, VmValue* const* frame, const int32_t* ports,
                        int64_t* sizes, HoneError* error) {
  const VmProgram& vm = *ThisProgram().vm;
  for (size_t i = segment.first_instruction; i < segment.end_instruction; ++i) {
    const auto [opcode, to, a, b, c] = vm.size_code[i];
    if (opcode < kAdd) {
      Update(sizes[to], Read(opcode, *frame[ports[a]], b));
    } else if (opcode <= kSelect) {
      Update(sizes[to], opcode == kSelect ? sizes[sizes[a] != 0 ? b : c]
                                          : Compute(opcode, sizes[a], sizes[b]));
    } else if (const char* complaint = Complaint(opcode, sizes[a], sizes[b])) {
      return Fail(error, HONE_INVALID_ARGUMENT,
                  "the sizes do not suit %s: %" PRId64 " must %s %" PRId64, vm.messages[c],
                  sizes[a], complaint, sizes[b]);
    }
  }
  return HONE_OK;
}

}  // namespace hone::runtime
