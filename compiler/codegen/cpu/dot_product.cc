#include "compiler/codegen/cpu/dot_product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "compiler/codegen/cpu/arithmetic.h"
#include "compiler/loop/statement.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace hone::codegen {
namespace {

namespace id = llvm::Intrinsic;
using llvm::Value;

struct Encoding {
  DotForm form;
  const char* feature;
  std::array<id::ID, 3> by_width;  // For 4, 8 and 16 lanes. On Arm, 8 are SVE's.
};

// The first that the target has is the best.
constexpr auto kEncodings = std::to_array<Encoding>({
    {DotForm::kUnsignedBySigned,
     "avx512vnni",
     {id::x86_avx512_vpdpbusd_128, id::x86_avx512_vpdpbusd_256, id::x86_avx512_vpdpbusd_512}},
    {DotForm::kUnsignedBySigned,
     "avxvnni",
     {id::x86_avx512_vpdpbusd_128, id::x86_avx512_vpdpbusd_256}},
    {DotForm::kInt16,
     "avx512vnni",
     {id::x86_avx512_vpdpwssd_128, id::x86_avx512_vpdpwssd_256, id::x86_avx512_vpdpwssd_512}},
    {DotForm::kInt16, "avxvnni", {id::x86_avx512_vpdpwssd_128, id::x86_avx512_vpdpwssd_256}},
    {DotForm::kInt16, "avx512bw", {0, 0, id::x86_avx512_pmaddw_d_512}},
    {DotForm::kInt16, "avx2", {0, id::x86_avx2_pmadd_wd}},
    {DotForm::kInt16, "sse2", {id::x86_sse2_pmadd_wd}},
    {DotForm::kIntoHalves, "avx512bw", {0, 0, id::x86_avx512_pmaddubs_w_512}},
    {DotForm::kIntoHalves, "avx2", {0, id::x86_avx2_pmadd_ub_sw}},
    {DotForm::kIntoHalves, "ssse3", {id::x86_ssse3_pmadd_ub_sw_128}},
    {DotForm::kBFloat16,
     "avx512bf16",
     {id::x86_avx512bf16_dpbf16ps_128, id::x86_avx512bf16_dpbf16ps_256,
      id::x86_avx512bf16_dpbf16ps_512}},
    {DotForm::kSigned, "dotprod", {id::aarch64_neon_sdot, id::aarch64_sve_sdot}},
    {DotForm::kUnsigned, "dotprod", {id::aarch64_neon_udot, id::aarch64_sve_udot}},
    {DotForm::kUnsignedBySigned, "i8mm", {id::aarch64_neon_usdot, id::aarch64_sve_usdot}},
    {DotForm::kBFloat16, "bf16", {id::aarch64_neon_bfdot, id::aarch64_sve_bfdot}},
    {DotForm::kFloat16, "fullfp16", {id::fma, id::fma}},
    {DotForm::kSignedInPairs, "i8mm", {id::aarch64_neon_smmla, id::aarch64_sve_smmla}},
    {DotForm::kUnsignedInPairs, "i8mm", {id::aarch64_neon_ummla, id::aarch64_sve_ummla}},
    {DotForm::kUnsignedBySignedInPairs, "i8mm", {id::aarch64_neon_usmmla, id::aarch64_sve_usmmla}},
    {DotForm::kBFloat16InPairs, "bf16", {id::aarch64_neon_bfmmla, id::aarch64_sve_bfmmla}},
});

int FilledLanes(int lanes) { return std::max(4, static_cast<int>(std::bit_ceil<unsigned>(lanes))); }

// 0 if there is none.
id::ID FindInstruction(DotForm form, int lanes, const Target& target) {
  if (4 * lanes > target.vector_bytes) return 0;
  for (const auto& [own, feature, by_width] : kEncodings) {
    const bool needs_short_vectors = lanes < 16 && std::string_view(feature).starts_with("avx512");
    if (own == form && target.Has(feature) && by_width[lanes / 8] != 0 &&
        (!needs_short_vectors || target.Has("avx512vl")))
      return by_width[lanes / 8];
  }
  return 0;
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

Value* CallOnX86(id::ID instruction, std::span<Value* const> operands, llvm::IRBuilder<>& builder) {
  llvm::Function* function =
      id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(), instruction);
  const bool takes_sum = function->arg_size() == 3;
  std::vector<Value*> arguments = {operands[0], operands[1]};
  if (takes_sum) arguments.insert(arguments.begin(), operands[2]);
  for (unsigned i = 0; i < arguments.size(); ++i) {
    arguments[i] = builder.CreateBitCast(arguments[i], function->getArg(i)->getType());
  }
  Value* result = builder.CreateCall(function, arguments);
  if (takes_sum) return result;
  Value* sum = builder.CreateAdd(builder.CreateBitCast(operands[2], result->getType()), result);
  return Opaque(builder.CreateBitCast(sum, operands[2]->getType()), builder);
}

constexpr unsigned kSegmentBits = 128;

// SVE's intrinsics take vectors of any length, though this code is for one. One segment is
// repeated.
Value* ToScalable(Value* vector, llvm::IRBuilder<>& builder) {
  llvm::Type* scalar = vector->getType()->getScalarType();
  const unsigned lanes = kSegmentBits / scalar->getScalarSizeInBits();
  auto* type = llvm::ScalableVectorType::get(scalar, lanes);
  const bool repeats = std::cmp_equal(LaneCount(vector), lanes);
  const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(vector);
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(cast != nullptr ? cast->getOperand(0) : vector);
      repeats && load != nullptr) {
    Value* all =
        llvm::Constant::getAllOnesValue(llvm::ScalableVectorType::get(builder.getInt1Ty(), lanes));
    return builder.CreateIntrinsic(type, id::aarch64_sve_ld1rq, {all, load->getPointerOperand()});
  }
  Value* scalable =
      builder.CreateInsertVector(type, llvm::PoisonValue::get(type), vector, uint64_t{0});
  if (!repeats) return scalable;
  return builder.CreateIntrinsic(type, id::aarch64_sve_dupq_lane, {scalable, builder.getInt64(0)});
}

Value* CallOnArm(id::ID instruction, const DotRow& row, std::span<Value* const> operands,
                 llvm::IRBuilder<>& builder) {
  llvm::Type* sums = operands[2]->getType();
  const auto bits_of = [](const Value* v) { return v->getType()->getPrimitiveSizeInBits(); };
  const auto as = [&](llvm::Type* element, Value* vector) {
    const auto lanes = static_cast<unsigned>(bits_of(vector) / element->getScalarSizeInBits());
    return builder.CreateBitCast(vector, llvm::FixedVectorType::get(element, lanes));
  };
  if (instruction == id::fma) {
    std::vector<Value*> halves;
    for (Value* operand : operands) halves.push_back(as(builder.getHalfTy(), operand));
    return builder.CreateBitCast(builder.CreateIntrinsic(halves[0]->getType(), id::fma, halves),
                                 sums);
  }
  llvm::Type* element = row.TakesBytes() ? builder.getInt8Ty() : builder.getBFloatTy();
  std::array arguments = {operands[2], as(element, operands[0]), as(element, operands[1])};
  // Only the last operand may be a lane of a register.
  if (!row.IsMatrix() && row.elements[0] == row.elements[1] &&
      llvm::isa<llvm::ShuffleVectorInst>(operands[0]))
    std::swap(arguments[1], arguments[2]);

  if (bits_of(operands[2]) == kSegmentBits)
    return builder.CreateIntrinsic(sums, instruction, arguments);

  for (Value*& argument : arguments) argument = ToScalable(argument, builder);

  return builder.CreateExtractVector(
      sums, builder.CreateIntrinsic(arguments[0]->getType(), instruction, arguments), uint64_t{0});
}

// `scalar` is in terms of Accumulator(i), which stands for each lane of operand i.
Expr OnOperandsOf(const Expr& vector, const Expr& scalar) {
  if (scalar.Is(ExprKind::kAccumulator)) return vector[scalar.id()];
  if (scalar.operands().empty()) return loop::Broadcast(scalar, vector.lanes());
  std::vector<Expr> operands;
  for (const Expr& operand : scalar.operands()) operands.push_back(OnOperandsOf(vector, operand));
  return Expr::Make(scalar.kind(), scalar.type(), vector.lanes(), scalar.int_value(),
                    std::move(operands));
}

}  // namespace

Expr ForLanes(const Expr& dot, const Target& target) {
  const DotRow& row = RowOf(dot);
  const Expr a = Accumulator(0, row.word);
  const Expr b = Accumulator(1, row.word);
  Expr sum = Accumulator(2, row.sum);
  if (FindInstruction(row.for_lanes, FilledLanes(dot.lanes()), target) == 0)
    return OnOperandsOf(dot, row.meaning(row, a, b, sum));
  if (row.for_lanes == row.form) return dot;
  if (row.word == DType::kUInt32) return OnOperandsOf(dot, AddTerm(sum, Dot(row.for_lanes, a, b)));
  for (const int half : {0, 1}) {
    sum = AddTerm(sum, Dot(row.for_lanes, ElementOfWord(a, DType::kUInt32, half),
                           ElementOfWord(b, DType::kUInt32, half)));
  }
  return OnOperandsOf(dot, sum);
}

Value* EmitDot(DotForm form, std::span<Value* const> operands, const Target& target,
               llvm::IRBuilder<>& builder) {
  const int lanes = LaneCount(operands[2]);
  const id::ID instruction = FindInstruction(form, FilledLanes(lanes), target);
  std::vector<Value*> wide;
  for (Value* operand : operands)
    wide.push_back(ResizeVector(builder, operand, FilledLanes(lanes)));
  return ResizeVector(builder,
                      target.architecture == Architecture::kArm64
                          ? CallOnArm(instruction, RowOf(form), wide, builder)
                          : CallOnX86(instruction, wide, builder),
                      lanes);
}

Value* EmitPairProduct(DotForm form, std::span<Value* const> operands, const Target& target,
                       llvm::IRBuilder<>& builder) {
  return CallOnArm(FindInstruction(form, LaneCount(operands[2]), target), RowOf(form), operands,
                   builder);
}

}  // namespace hone::codegen
