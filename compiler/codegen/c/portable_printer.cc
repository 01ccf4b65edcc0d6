#include "compiler/codegen/c/portable_printer.h"

#include <cstdint>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/c/idioms.h"
#include "compiler/codegen/gpu/c_arithmetic.h"
#include "compiler/codegen/gpu/c_values.h"
#include "compiler/loop/expand.h"
#include "compiler/loop/statement.h"
#include "compiler/loop/verify.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

constexpr std::string_view kPrelude = R"(#include <stdbool.h>
#include <stdint.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef char int_has_32_bits[sizeof(int) >= 4 ? 1 : -1];

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
)";

// A tile just fits a Cortex-M's registers in the order in which it is written.
constexpr std::string_view kKeepOrder =
    R"(#if defined(__thumb__) && defined(__GNUC__) && !defined(__clang__)
#define HONE_KEEPS_ORDER
#pragma GCC push_options
#pragma GCC optimize("no-schedule-insns", "no-tree-ter", "no-tree-reassoc")
#endif
)";
constexpr std::string_view kEndOfKeptOrder =
    "#ifdef HONE_KEEPS_ORDER\n#pragma GCC pop_options\n#endif\n";

// A chip without floating point may lack even the header.
constexpr std::string_view kFloatPrelude = R"(#include <math.h>
#define RECAST(from, to, x) (((union { from given; to wanted; }){x}).wanted)
#define as_float(x) RECAST(u32, float, x)
#define as_uint(x) RECAST(float, u32, x)
#define as_double(x) RECAST(u64, double, x)
#define as_ulong(x) RECAST(double, u64, x)
#define DIVIDE(a, b) ((a) / (b))
#define ROOT(x) sqrt(x)
)";

// The names that ValuePrinter calls, for floats of either width.
constexpr std::string_view kOverload =
    "#undef $0\n#define $0(x) (sizeof(x) == sizeof(float) ? $0f((float)(x)) : $0(x))\n";

constexpr std::string_view kOtherFunctions = R"(#undef pow
#define pow(x, y) (sizeof(x) == sizeof(float) ? powf((float)(x), (float)(y)) : pow(x, y))
#undef fma
#define fma(a, b, c) ((a) * (b) + (c))
)";

struct Helper {
  std::string_view name;
  std::string_view definition;
};

constexpr Helper kHelpers[] = {
    {"from_float16", R"(
static float from_float16(u16 bits) {
  const u32 exponent = bits >> 10 & 31u, fraction = bits & 1023u;
  const float size = exponent == 0 ? (float)fraction * 0x1p-24f
      : as_float((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return bits >> 15 ? -size : size;
}
)"},
    {"to_float16", R"(
static u16 to_float16(float x) {
  const u32 sign = as_uint(x) >> 16 & 0x8000u, size = as_uint(x) & 0x7fffffffu;
  if (size >= 0x477ff000u) return (u16)(sign | (size > 0x7f800000u ? 0x7e00u : 0x7c00u));
  if (size < 0x38800000u) return (u16)(sign | (u32)rintf(as_float(size) * 0x1p24f));
  return (u16)(sign | (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13);
}
)"},
    {"from_bfloat16",
     "\nstatic float from_bfloat16(u16 bits) { return as_float((u32)bits << 16); }\n"},
    {"to_bfloat16", R"(
static u16 to_bfloat16(float x) {
  return (u16)(x != x ? 0x7fc0u : (as_uint(x) + 0x7fffu + (as_uint(x) >> 16 & 1u)) >> 16);
}
)"},
};

Expr WithoutLaneReductions(const Expr& value) {
  return Rewrite(value, [](const Expr& node) {
    if (!node.Is(ExprKind::kReduceLanes)) return node;
    Expr total = LaneOf(node[0], 0);
    for (int lane = 1; lane < node[0].lanes(); ++lane)
      total = Binary(static_cast<ExprKind>(node.id()), total, LaneOf(node[0], lane));
    return total;
  });
}

std::string Prelude(std::string_view kernels) {
  std::string text = absl::StrCat(kPrelude, DefineIdioms(kernels));
  if (!absl::StrContains(kernels, "float") && !absl::StrContains(kernels, "double")) return text;
  text += kFloatPrelude;
  for (const char* name : {"fabs", "floor", "ceil", "rint", "sqrt", "exp", "log", "erf", "tanh"})
    text += absl::Substitute(kOverload, name);
  text += kOtherFunctions;
  for (const auto& [name, definition] : kHelpers) {
    if (absl::StrContains(kernels, name)) text += definition;
  }
  return text;
}

void Declare(const loop::Kernel& kernel, int id, ValuePrinter& out) {
  const loop::Buffer& buffer = kernel.buffers[id];
  const std::string_view type = StorageType(buffer.type);
  if (buffer.scope == loop::BufferScope::kRegisters) {
    out.Line(absl::Substitute("$0 b$1[$2] = {0};", type, id, buffer.elements.int_value()));
  } else if (buffer.scope == loop::BufferScope::kScratch) {
    out.Line(
        absl::Substitute("$0* const b$1 = ($0*)((u8*)scratch + $2);", type, id, buffer.source));
  } else {
    out.Line(absl::Substitute("$2$0* const b$1 = argument$1;", type, id,
                              buffer.scope < loop::BufferScope::kOutput ? "const " : ""));
  }
}

void Print(const loop::Statement& statement, ValuePrinter& out) {
  if (const auto* store = statement.As<loop::Store>()) {
    if (PrintBlockCopy(*store, out)) return out.ForgetWritableMemory();
    const Expr value = WithoutLaneReductions(store->value);
    for (int lane = 0; lane < store->offset.lanes(); ++lane) {
      NameIdioms(LaneOf(value, lane), out);
      const std::string text = ToStorage(value.type(), out.Inline(LaneOf(value, lane)));
      out.Line(
          absl::StrCat(out.Element(store->buffer, LaneOf(store->offset, lane)), " = ", text, ";"));
    }
    return out.ForgetWritableMemory();
  }
  const auto* loop = statement.As<loop::For>();
  const auto* branch = statement.As<loop::If>();
  if (loop != nullptr) {
    const std::string count = out.Name(loop->count);
    const char* type = loop->count.AsInt().value_or(0) <= INT32_MAX ? "int" : "i64";
    out.Open(absl::Substitute("for ($0 $1 = 0; $1 < $2; ++$1)", type,
                              out.Introduce(loop->variable, loop->count), count));
  }
  if (branch != nullptr) out.Open(*branch);
  for (const loop::StatementPtr& child : loop::Children(statement)) Print(*child, out);
  if (loop != nullptr || branch != nullptr) out.Close();
}

}  // namespace

std::string WithPrelude(std::string_view kernels) {
  return absl::StrCat(kKeepOrder, Prelude(kernels), kernels, kEndOfKeptOrder);
}

std::string PortableSignature(const loop::Kernel& kernel, std::string_view name) {
  std::string text = absl::StrCat("void ", name, "(void* restrict scratch");
  for (int id = 0; id < std::ssize(kernel.buffers) && kernel.buffers[id].IsArgument(); ++id) {
    absl::StrAppend(&text,
                    kernel.buffers[id].scope < loop::BufferScope::kOutput ? ", const " : ", ",
                    "void* restrict argument", id);
  }
  return text + ")";
}

absl::StatusOr<std::string> PrintPortableKernel(const loop::Kernel& kernel, std::string_view name) {
  HONE_RETURN_IF_ERROR(Verify(kernel));
  const loop::Kernel expanded = loop::Expand(kernel);
  std::string text = PortableSignature(expanded, name) + " {\n";
  for (const loop::Phase& phase : expanded.phases) {
    if (phase.body == nullptr) continue;
    std::set<int> used;
    Visit(*phase.body, [&](const loop::Statement& statement) {
      if (statement.As<loop::Prefetch>() == nullptr)
        std::ranges::copy(loop::BuffersOf(statement), std::inserter(used, used.end()));
    });
    ValuePrinter out(expanded);
    out.Open("/* A phase. */");
    for (const int id : used) Declare(expanded, id, out);
    Print(*phase.body, out);
    out.Close();
    text += out.text();
  }
  return text + "}\n";
}

}  // namespace hone::codegen
