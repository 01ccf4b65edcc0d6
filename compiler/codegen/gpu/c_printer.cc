#include "compiler/codegen/gpu/c_printer.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/gpu/c_arithmetic.h"
#include "compiler/codegen/gpu/c_values.h"
#include "compiler/codegen/gpu/preludes.h"
#include "compiler/loop/expand.h"
#include "compiler/loop/statement.h"
#include "compiler/loop/verify.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "runtime/gpu/driver.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

using enum ExprKind;

constexpr std::string_view kLaneNames = "xyzw";

// Up to its first fragment.
std::string MacroFor(const loop::MatrixProduct& product) {
  if (product.multiplier != loop::Multiplier::kBytes)
    return product.multiplier == loop::Multiplier::kTf32 ? "MMA_TF32(" : "MMA_FLOAT16(";
  const auto name = [](DType type) { return IsSigned(type) ? "s8" : "u8"; };
  return absl::StrCat("MMA_BYTES(", name(product.bytes[0]), ", ", name(product.bytes[1]), ", ");
}

class PhasePrinter {
 public:
  PhasePrinter(const loop::Kernel& kernel, GpuApi api, const std::set<int>& misaligned)
      : kernel_(kernel), api_(api), misaligned_(misaligned), out_(kernel) {}

  std::string Print(const loop::Phase& phase, std::string_view name) {
    has_barrier_ = false;
    Visit(*phase.body,
          [&](const loop::Statement& s) { has_barrier_ |= s.As<loop::Barrier>() != nullptr; });
    std::vector<std::string> parameters;
    for (int id = 0; id < std::ssize(kernel_.buffers) && kernel_.buffers[id].IsArgument(); ++id) {
      parameters.push_back(
          api_ == GpuApi::kCuda
              ? absl::StrCat(PointerType(id), IsUnshared(id) ? " __restrict__ b" : " b", id)
              : absl::Substitute("GLOBAL u8* buffer$0, u64 offset$0", id));
    }
    for (int id = 0; id < kernel_.symbol_count; ++id)
      parameters.push_back(absl::StrCat("i64 n", id));
    out_.Open(absl::StrCat("KERNEL(", phase.threads, ") ", name, "(",
                           absl::StrJoin(parameters, ", "), ")"));
    if (api_ == GpuApi::kCuda && phase.shared_bytes > runtime::kMostStaticSharedBytes) {
      out_.Line("extern SHARED float4 scratch[];");
    } else if (phase.shared_bytes > 0) {
      out_.Line(absl::StrCat("SHARED float4 scratch[", CeilDivInt(phase.shared_bytes, 16), "];"));
    }
    std::set<int> used;
    Visit(*phase.body, [&](const loop::Statement& statement) {
      for (const int buffer : loop::BuffersOf(statement)) used.insert(buffer);
    });
    for (const int buffer : used) Declare(buffer);
    Print(*phase.body);
    out_.Close();
    return out_.text();
  }

 private:
  std::string Qualifiers(int id) const {
    const loop::BufferScope scope = kernel_.buffers[id].scope;
    if (scope == loop::BufferScope::kScratch) return "LOCAL ";
    return scope < loop::BufferScope::kOutput ? "GLOBAL const " : "GLOBAL ";
  }
  std::string PointerType(int id) const {
    return absl::StrCat(Qualifiers(id), StorageType(kernel_.buffers[id].type), "*");
  }

  // A compiler takes `restrict` to mean that no other thread writes there either, and so moves
  // loads across barriers.
  bool IsUnshared(int id) const {
    return !has_barrier_ || kernel_.buffers[id].scope < loop::BufferScope::kOutput;
  }

  void Declare(int id) {
    const loop::Buffer& buffer = kernel_.buffers[id];
    if (buffer.scope == loop::BufferScope::kRegisters) {
      out_.Line(
          absl::StrCat(StorageType(buffer.type), " b", id, "[", buffer.elements.int_value(), "];"));
    } else if (buffer.scope == loop::BufferScope::kScratch) {
      out_.Line(absl::Substitute("$0 const b$1 = ($0)(scratch + $2);", PointerType(id), id,
                                 buffer.source / 16));
    } else if (api_ == GpuApi::kOpenCl) {
      out_.Line(absl::Substitute("$0$2 b$1 = ($0)(buffer$1 + offset$1);", PointerType(id), id,
                                 IsUnshared(id) ? " restrict" : ""));
    }
  }

  void Print(const loop::Statement& statement) {
    const auto print_children = [&] {
      for (const loop::StatementPtr& child : loop::Children(statement)) Print(*child);
    };
    if (const auto* loop = statement.As<loop::For>()) {
      const std::string variable = out_.Introduce(loop->variable, loop->count);
      if (loop->kind != loop::LoopKind::kSerial) {
        out_.Line(absl::StrCat("const int ", variable, " = ",
                               loop->kind == loop::LoopKind::kThread ? "THREAD;" : "BLOCK;"));
        return print_children();
      }
      const std::string count = out_.Name(loop->count);
      PrintUnrolling(*loop);
      out_.Open(absl::Substitute(
          "for ($0 $1 = 0; $1 < $2; ++$1)",
          loop->count.AsInt().value_or(INT64_MAX) <= INT32_MAX ? "int" : "i64", variable, count));
      print_children();
      out_.Close();
    } else if (const auto* branch = statement.As<loop::If>()) {
      out_.Open(*branch);
      print_children();
      out_.Close();
    } else if (const auto* store = statement.As<loop::Store>()) {
      PrintStore(*store);
    } else if (const auto* product = statement.As<loop::MatrixProduct>()) {
      const auto name = [](const loop::MatrixProduct::Fragment& f) {
        return absl::StrCat("b", f.buffer, " + ", f.offset);
      };
      out_.Line(absl::StrCat(MacroFor(*product), name(product->sums), ", ", name(product->a), ", ",
                             name(product->b), ");"));
    } else if (statement.As<loop::Barrier>() != nullptr) {
      out_.Line("BARRIER;");
    } else if (const auto* await = statement.As<loop::AwaitCopies>()) {
      out_.Line(absl::StrCat("AWAIT_COPIES(", await->groups_left, ");"));
    } else {
      print_children();
    }
  }

  // A short inner loop is unrolled whole, so that its offsets become constants. A loop over slices
  // is left rolled, since copies of its body would only take registers.
  void PrintUnrolling(const loop::For& loop) {
    constexpr int64_t kMostStatements = 1200;
    int64_t statements = 0;
    bool is_innermost = true;
    bool has_barrier = false;
    bool reads_global = false;
    Visit(*loop.body, [&](const loop::Statement& statement) {
      ++statements;
      is_innermost &= statement.As<loop::For>() == nullptr;
      has_barrier |= statement.As<loop::Barrier>() != nullptr;
      for (const int buffer : loop::BuffersOf(statement))
        reads_global |= kernel_.buffers[buffer].IsArgument();
    });
    if (has_barrier) {
      out_.Line("#pragma unroll 1");
    } else if (is_innermost && !reads_global &&
               loop.count.AsInt().value_or(INT64_MAX) <= kMostStatements / statements) {
      out_.Line("#pragma unroll");
    }
  }

  // The type that moves all lanes in one instruction, if the access is contiguous and aligned.
  std::string VectorType(int id, const Expr& offset) const {
    const loop::Buffer& buffer = kernel_.buffers[id];
    const int lanes = offset.lanes();
    if (!offset.Is(kRamp) || offset[1].AsInt() != 1 || (lanes != 2 && lanes != 4) ||
        buffer.scope == loop::BufferScope::kRegisters || misaligned_.contains(id)) {
      return "";
    }
    if (!IsMultipleOf(offset[0], lanes)) return "";

    if (buffer.type == DType::kFloat32) return absl::StrCat("float", lanes);
    if (buffer.type == DType::kUInt32) return absl::StrCat("uint", lanes);
    return StorageType(buffer.type) == "u16" ? absl::StrCat("ushort", lanes) : "";
  }

  std::string VectorAt(int id, const Expr& offset, std::string_view type) {
    return absl::StrCat("*(", Qualifiers(id), type, "*)&", out_.Element(id, offset[0]));
  }

  void LoadAsVector(const Expr& load) {
    const std::string type = VectorType(load.id(), load[0]);
    const bool has_mask = load.operands().size() == 2;
    if (type.empty() || (has_mask && load[1].lanes() != 1) || out_.IsKnown(LaneOf(load, 0))) return;
    std::string source = VectorAt(load.id(), load[0], type);
    if (has_mask) source = absl::StrCat(out_.Name(load[1]), " ? ", source, " : ZERO(", type, ")");
    const std::string name = out_.NewName();
    out_.Line(absl::StrCat("const ", type, " ", name, " = ", source, ";"));
    for (int lane = 0; lane < load.lanes(); ++lane) {
      out_.Alias(LaneOf(load, lane), FromStorage(load.type(), name + "." + kLaneNames[lane]));
    }
  }

  bool IsAlignedWord(const Expr& load) const {
    return !misaligned_.contains(load.id()) && IsMultipleOf(load[0], 4 / ByteWidth(load.type()));
  }

  void LoadWord(const Expr& word) {
    const Expr& first = word[0];
    if (out_.IsKnown(word)) return;
    if (!first.Is(kLoad)) return out_.Alias(word, "0u");  // Its mask is never true.
    const Expr mask = first.operands().size() == 2 ? first[1] : BoolConstant(true);
    if (!IsAlignedWord(first)) {
      std::vector<Expr> bytes;
      for (int i = 0; i < 4; ++i)
        bytes.push_back(loop::Load(first.id(), first.type(), first[0] + i, mask));
      return out_.Alias(word, out_.Name(ExpandWord(Word(bytes))));
    }
    const std::string name = out_.NewName();
    out_.Line(absl::Substitute("const u32 $0 = $1 ? *($2u32*)&$3 : 0u;", name, out_.Name(mask),
                               Qualifiers(first.id()), out_.Element(first.id(), first[0])));
    out_.Alias(word, name);
  }

  // The load that the value is, if an asynchronous copy can take its place.
  Expr SourceOfCopy(const Expr& value) const {
    const bool selects =
        value.Is(kSelect) && value[2] == loop::Broadcast(Constant(value.type(), 0), value.lanes());
    const Expr& copied = selects ? value[1] : value;
    const Expr& load = copied.Is(kWordAt) ? copied[0] : copied;
    if (!load.Is(kLoad) || !kernel_.buffers[load.id()].IsArgument() ||
        (copied.Is(kWordAt) && !IsAlignedWord(load)))
      return {};
    const bool has_mask = load.operands().size() == 2;
    return (!selects || (has_mask && load[1] == value[0])) && (!has_mask || load[1].lanes() == 1)
               ? load
               : Expr();
  }

  bool PrintCopy(const loop::Store& store) {
    const int lanes = store.value.lanes();
    const Expr whole = SourceOfCopy(store.value);
    const bool is_vector = whole.defined() && !VectorType(whole.id(), whole[0]).empty() &&
                           !VectorType(store.buffer, store.offset).empty();
    std::vector<Expr> loads = {whole};
    if (!is_vector) {
      loads.clear();
      for (int lane = 0; lane < lanes; ++lane)
        loads.push_back(SourceOfCopy(LaneOf(store.value, lane)));
    }
    const int64_t bytes = ByteWidth(store.value.type()) * (is_vector ? lanes : 1);
    if (bytes < 4 || !std::ranges::all_of(loads, &Expr::defined)) return false;
    for (int lane = 0; const Expr& load : loads) {
      const std::string to = out_.Element(store.buffer, LaneOf(store.offset, lane++));
      const std::string from = out_.Element(load.id(), LaneOf(load[0], 0));
      out_.Line(
          absl::Substitute("COPY($0, &$1, &$2, $3);", bytes, to, from,
                           out_.Name(load.operands().size() == 2 ? load[1] : BoolConstant(true))));
    }
    return true;
  }

  void PrintStore(const loop::Store& store) {
    if (store.may_be_late && PrintCopy(store)) return;
    Visit(store.value, [&](const Expr& node) {
      if (node.Is(kLoad)) LoadAsVector(node);
      if (node.Is(kWordAt)) LoadWord(node);
    });
    const std::string type = VectorType(store.buffer, store.offset);
    const std::string vector = type.empty() ? "" : out_.NewName();
    if (!type.empty()) out_.Line(absl::StrCat(type, " ", vector, ";"));
    // No lane reads what another writes, so they may go one after another.
    for (int lane = 0; lane < store.offset.lanes(); ++lane) {
      Expr value = LaneOf(store.value, lane);
      // Storing rounds anyway.
      if (value.Is(kCast) && IsFloat(value.type()) && value[0].type() == DType::kFloat32)
        value = value[0];
      const std::string text = ToStorage(store.value.type(), out_.Inline(value));
      out_.Line(absl::StrCat(type.empty() ? out_.Element(store.buffer, LaneOf(store.offset, lane))
                                          : vector + "." + kLaneNames[lane],
                             " = ", text, ";"));
    }
    if (!type.empty())
      out_.Line(absl::StrCat(VectorAt(store.buffer, store.offset, type), " = ", vector, ";"));
    out_.ForgetWritableMemory();
  }

  const loop::Kernel& kernel_;
  GpuApi api_;
  bool has_barrier_ = false;  // In this phase.
  const std::set<int>& misaligned_;
  ValuePrinter out_;
};

}  // namespace

absl::StatusOr<std::string> PrintGpuKernel(const loop::Kernel& kernel, GpuApi api,
                                           std::string_view name, const std::set<int>& misaligned) {
  HONE_RETURN_IF_ERROR(Verify(kernel));
  const loop::Kernel expanded = loop::Expand(kernel);
  std::string text = Prelude(api);
  for (int index = 0; const loop::Phase& phase : expanded.phases) {
    absl::StrAppend(
        &text, "\n",
        PhasePrinter(expanded, api, misaligned).Print(phase, PhaseSymbol(name, index++)));
  }
  return text;
}

}  // namespace hone::codegen
