#include "compiler/codegen/c/idioms.h"

#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/high_product.h"

namespace hone::codegen {
namespace {

constexpr std::string_view kCopyInC = R"(
static inline void copy_bytes(void* to, const void* from, unsigned count) {
#ifdef __GNUC__
  __builtin_memcpy(to, from, count);
#else
  while (count--) ((u8*)to)[count] = ((const u8*)from)[count];
#endif
}
static inline u32 word_at(const void* bytes) {
  u32 word;
  copy_bytes(&word, bytes, 4);
  return word;
}
)";

constexpr std::string_view kHighProductInC = R"(
static inline i32 add_high_product(i32 a, i32 b, i32 sum) {
#if defined(__ARM_FEATURE_DSP) && defined(__GNUC__)
  __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
  return sum;
#else
  return (i32)((u32)sum + (u32)(((i64)a * b + 0x80000000u) >> 32));
#endif
}
)";

// $0 and $1 are "s" or "u", for each word's bytes, and $2 and $3 their types. The compiler widens a
// word once for all the sums that use it.
constexpr std::string_view kDotInC = R"(
static inline i32 dot_$0$1(u32 a, u32 b, i32 sum) {
#if defined(__ARM_FEATURE_DSP) && defined(__GNUC__)
  u32 a02, a13, b02, b13;
  __asm__("$0xtb16 %0, %1" : "=r"(a02) : "r"(a));
  __asm__("$1xtb16 %0, %1" : "=r"(b02) : "r"(b));
  __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a02), "r"(b02));
  __asm__("$0xtb16 %0, %1, ror #8" : "=r"(a13) : "r"(a));
  __asm__("$1xtb16 %0, %1, ror #8" : "=r"(b13) : "r"(b));
  __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a13), "r"(b13));
#else
  for (int bit = 0; bit < 32; bit += 8) sum = (i32)((u32)sum + (u32)(($2)(a >> bit) * ($3)(b >> bit)));
#endif
  return sum;
}
)";

bool IsRun(const Expr& offset) { return offset.Is(ExprKind::kRamp) && offset[1].AsInt() == 1; }

}  // namespace

void NameIdioms(const Expr& value, ValuePrinter& out) {
  Rewrite(value, [&](const Expr& node) {
    const auto define = [&](std::string_view type, const std::string& call) {
      const std::string name = out.NewName();
      out.Line(absl::StrCat("const ", type, " ", name, " = ", call, ";"));
      out.Alias(node, name);
    };
    if (node.operands().empty() || out.IsKnown(node)) return node;
    if (node.Is(ExprKind::kWordAt)) {
      define("u32", absl::StrCat("word_at(&", out.Element(node[0].id(), node[0][0]), ")"));
    } else if (const auto factors =
                   node.Is(ExprKind::kAdd) ? MatchHighProduct(node[0]) : std::nullopt) {
      const std::string a = out.Name(factors->first);
      const std::string b = out.Name(factors->second);
      define("i32", absl::Substitute("add_high_product($0, $1, $2)", a, b, out.Name(node[1])));
    }
    return node;
  });
}

bool PrintBlockCopy(const loop::Store& store, ValuePrinter& out) {
  const Expr& load = store.value;
  if (!IsRun(store.offset) || !load.Is(ExprKind::kLoad) || load.operands().size() != 1 ||
      !IsRun(load[0]) || load.id() == store.buffer)
    return false;
  const std::string from = out.Element(load.id(), load[0][0]);
  const std::string to = out.Element(store.buffer, store.offset[0]);
  out.Line(absl::Substitute("copy_bytes(&$0, &$1, $2);", to, from,
                            load.lanes() * ByteWidth(load.type())));
  return true;
}

std::string DefineIdioms(std::string_view kernels) {
  std::string text;
  if (absl::StrContains(kernels, "copy_bytes(") || absl::StrContains(kernels, "word_at("))
    text += kCopyInC;
  if (absl::StrContains(kernels, "add_high_product(")) text += kHighProductInC;
  const auto type = [](std::string_view sign) { return sign == "s" ? "i8" : "u8"; };
  for (const char* a : {"s", "u"}) {
    for (const char* b : {"s", "u"}) {
      if (absl::StrContains(kernels, absl::StrCat("dot_", a, b, "(")))
        text += absl::Substitute(kDotInC, a, b, type(a), type(b));
    }
  }
  return text;
}

}  // namespace hone::codegen
