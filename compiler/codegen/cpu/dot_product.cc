#include "compiler/codegen/cpu/dot_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "compiler/codegen/cpu/arithmetic.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace hone::codegen {
namespace {

namespace id = llvm::Intrinsic;
using llvm::Value;

// For 4, 8 and 16 lanes.
using Widths = std::array<id::ID, 3>;

std::optional<id::ID> FindInstruction(DotForm form, int lanes, const Target& target) {
  if (4 * lanes > target.vector_bytes) return std::nullopt;
  if (target.architecture == Architecture::kArm64) {
    if (form == DotForm::kSigned && target.Has("dotprod")) return id::aarch64_neon_sdot;
    if (form == DotForm::kUnsigned && target.Has("dotprod")) return id::aarch64_neon_udot;
    return std::nullopt;
  }
  const size_t width = lanes / 8;
  const auto has_512 = [&](const char* set) {
    return target.Has(set) && (lanes == 16 || target.Has("avx512vl"));
  };
  const bool has_vnni = has_512("avx512vnni") || (lanes < 16 && target.Has("avxvnni"));
  if (form == DotForm::kUnsignedBySigned && has_vnni) {
    return Widths{id::x86_avx512_vpdpbusd_128, id::x86_avx512_vpdpbusd_256,
                  id::x86_avx512_vpdpbusd_512}[width];
  }
  if (form == DotForm::kInt16 && has_vnni) {
    return Widths{id::x86_avx512_vpdpwssd_128, id::x86_avx512_vpdpwssd_256,
                  id::x86_avx512_vpdpwssd_512}[width];
  }
  if (form == DotForm::kInt16 && target.Has(std::array{"sse2", "avx2", "avx512bw"}[width])) {
    return Widths{id::x86_sse2_pmadd_wd, id::x86_avx2_pmadd_wd, id::x86_avx512_pmaddw_d_512}[width];
  }
  if (form == DotForm::kIntoHalves && target.Has(std::array{"ssse3", "avx2", "avx512bw"}[width])) {
    return Widths{id::x86_ssse3_pmadd_ub_sw_128, id::x86_avx2_pmadd_ub_sw,
                  id::x86_avx512_pmaddubs_w_512}[width];
  }
  if (form == DotForm::kBFloat16 && has_512("avx512bf16")) {
    return Widths{id::x86_avx512bf16_dpbf16ps_128, id::x86_avx512bf16_dpbf16ps_256,
                  id::x86_avx512bf16_dpbf16ps_512}[width];
  }
  return std::nullopt;
}

Value* WriteOut(DotForm form, std::span<Value* const> operands, llvm::IRBuilder<>& builder) {
  const int bits = 32 / ElementsInWord(form);
  Value* sum = operands[2];
  for (int place = 0; place < 32; place += bits) {
    std::array<Value*, 2> factors = {};
    for (int i = 0; i < 2; ++i) {
      Value* top = builder.CreateShl(builder.CreateLShr(operands[i], place), 32 - bits);
      if (form == DotForm::kBFloat16) {
        factors[i] = builder.CreateBitCast(top, sum->getType());
      } else {
        factors[i] = IsSigned(ElementOf(form, i)) ? builder.CreateAShr(top, 32 - bits)
                                                  : builder.CreateLShr(top, 32 - bits);
      }
    }
    sum = form == DotForm::kBFloat16
              ? builder.CreateFAdd(sum, builder.CreateFMul(factors[0], factors[1]))
              : builder.CreateAdd(sum, builder.CreateMul(factors[0], factors[1]));
  }
  return sum;
}

Value* WriteOutHalves(std::span<Value* const> operands, llvm::IRBuilder<>& builder) {
  const auto half = [&](unsigned shift) {
    std::vector<Value*> parts;
    for (Value* operand : operands)
      parts.push_back(builder.CreateAnd(builder.CreateLShr(operand, shift), 0xffff));
    return builder.CreateAnd(WriteOut(DotForm::kUnsignedBySigned, parts, builder), 0xffff);
  };
  Value* low = half(0);
  return builder.CreateOr(low, builder.CreateShl(half(16), 16));
}

// LLVM would regroup a chain of integer sums, for which it keeps more products than there are
// registers. This makes no instruction.
Value* Opaque(Value* vector, llvm::IRBuilder<>& builder) {
  auto* type = llvm::FunctionType::get(vector->getType(), {vector->getType()}, false);
  llvm::CallInst* call =
      builder.CreateCall(llvm::InlineAsm::get(type, "", "=v,0", false), {vector});
  call->setDoesNotAccessMemory();
  return call;
}

}  // namespace

Value* EmitDot(DotForm form, std::span<Value* const> operands, const Target& target,
               llvm::IRBuilder<>& builder) {
  const int lanes = LaneCount(operands[2]);
  const int filled = std::max(4, static_cast<int>(std::bit_ceil<unsigned>(lanes)));
  const std::optional<id::ID> instruction = FindInstruction(form, filled, target);
  if (!instruction) {
    return form == DotForm::kIntoHalves ? WriteOutHalves(operands, builder)
                                        : WriteOut(form, operands, builder);
  }

  std::vector<Value*> wide;
  for (Value* operand : operands) wide.push_back(ResizeVector(builder, operand, filled));
  std::vector<llvm::Type*> overloads;
  if (id::isOverloaded(*instruction)) {
    overloads = {wide[2]->getType(), llvm::FixedVectorType::get(builder.getInt8Ty(), 4 * filled)};
  }
  llvm::Function* function =
      id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(), *instruction, overloads);
  const bool takes_sum = function->arg_size() == 3;
  std::vector<Value*> arguments = {wide[0], wide[1]};
  if (takes_sum) arguments.insert(arguments.begin(), wide[2]);
  for (unsigned i = 0; i < arguments.size(); ++i) {
    arguments[i] = builder.CreateBitCast(arguments[i], function->getArg(i)->getType());
  }
  Value* result = builder.CreateCall(function, arguments);
  if (!takes_sum) {
    Value* sum = builder.CreateAdd(builder.CreateBitCast(wide[2], result->getType()), result);
    result = Opaque(builder.CreateBitCast(sum, wide[2]->getType()), builder);
  }
  return ResizeVector(builder, result, lanes);
}

}  // namespace hone::codegen
