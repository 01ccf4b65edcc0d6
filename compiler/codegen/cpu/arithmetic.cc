#include "compiler/codegen/cpu/arithmetic.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "compiler/codegen/math_functions.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace hone::codegen {
namespace {

using enum ExprKind;
using llvm::Value;

llvm::Type* Widened(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

bool IsHalf(DType type) { return IsFloat(type) && ByteWidth(type) == 2; }

// The constant that all lanes hold, if there is one.
template <typename Constant>
const Constant* UniformConstant(Value* value) {
  auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  if (constant != nullptr && value->getType()->isVectorTy()) constant = constant->getSplatValue();
  return llvm::dyn_cast_or_null<Constant>(constant);
}

}  // namespace

int LaneCount(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

Value* ResizeVector(llvm::IRBuilder<>& builder, Value* value, int lanes) {
  if (LaneCount(value) == lanes) return value;
  if (lanes == 1) return builder.CreateExtractElement(value, uint64_t{0});
  if (LaneCount(value) == 1) {
    return builder.CreateInsertElement(
        llvm::Constant::getNullValue(Widened(value->getType(), lanes)), value, uint64_t{0});
  }
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = std::min(lane, LaneCount(value));
  return builder.CreateShuffleVector(value, llvm::Constant::getNullValue(value->getType()), picks);
}

llvm::Type* Arithmetic::MemoryType(DType type, int lanes) const {
  switch (type) {
    case DType::kFloat16:
      return Widened(builder_.getHalfTy(), lanes);
    case DType::kBFloat16:
      return Widened(builder_.getBFloatTy(), lanes);
    case DType::kFloat32:
      return Widened(builder_.getFloatTy(), lanes);
    case DType::kFloat64:
      return Widened(builder_.getDoubleTy(), lanes);
    default:
      return Widened(builder_.getIntNTy(8 * ByteWidth(type)), lanes);
  }
}

llvm::Type* Arithmetic::RegisterType(DType type, int lanes) const {
  if (type == DType::kBool) return Widened(builder_.getInt1Ty(), lanes);
  return MemoryType(IsHalf(type) ? DType::kFloat32 : type, lanes);
}

// LLVM would call a function for each lane.
Value* Arithmetic::WidenHalves(Value* stored) {
  const int lanes = LaneCount(stored);
  llvm::Type* words = MemoryType(DType::kInt32, lanes);
  llvm::Type* floats = MemoryType(DType::kFloat32, lanes);
  const auto word = [&](uint32_t value) { return llvm::ConstantInt::get(words, value); };
  Value* bits =
      builder_.CreateZExt(builder_.CreateBitCast(stored, MemoryType(DType::kInt16, lanes)), words);
  Value* size = builder_.CreateAnd(bits, 0x7fff);
  constexpr uint32_t kBiases = (127 - 15) << 23U;
  Value* bias = builder_.CreateSelect(builder_.CreateICmpSLT(size, word(0x7c00)), word(kBiases),
                                      word(2 * kBiases));
  Value* normal = builder_.CreateAdd(builder_.CreateShl(size, 13), bias);
  Value* small = builder_.CreateFMul(builder_.CreateSIToFP(size, floats),
                                     llvm::ConstantFP::get(floats, 0x1p-24));
  Value* wide = builder_.CreateSelect(builder_.CreateICmpSLT(size, word(0x400)),
                                      builder_.CreateBitCast(small, words), normal);
  Value* sign = builder_.CreateShl(builder_.CreateAnd(bits, 0x8000), 16);
  return builder_.CreateBitCast(builder_.CreateOr(wide, sign), floats);
}

Value* Arithmetic::FromMemory(DType type, Value* stored) {
  if (type == DType::kBool) return builder_.CreateIsNotNull(stored);
  if (type == DType::kFloat16 && !widens_halves_) return WidenHalves(stored);
  return IsHalf(type) ? builder_.CreateFPExt(stored, RegisterType(type, LaneCount(stored)))
                      : stored;
}

Value* Arithmetic::ToMemory(DType type, Value* value) {
  llvm::Type* stored = MemoryType(type, LaneCount(value));
  if (type == DType::kBool) return builder_.CreateZExt(value, stored);
  return IsHalf(type) ? builder_.CreateFPTrunc(value, stored) : value;
}

// Clamps a float to the range of narrow integers. NaN gives 0.
Value* Arithmetic::Saturate(DType type, Value* x) {
  const auto like = [&](int64_t bound) {
    return llvm::ConstantFP::get(x->getType(), static_cast<double>(bound));
  };
  Value* low = like(Lowest(type).int_value());
  Value* high = like(Highest(type).int_value());
  if (IsSigned(type)) x = builder_.CreateSelect(builder_.CreateFCmpORD(x, x), x, like(0));
  x = builder_.CreateSelect(builder_.CreateFCmpOGT(x, low), x, low);
  return builder_.CreateSelect(builder_.CreateFCmpOLT(x, high), x, high);
}

// AVX-512 converts what is too large to the largest uint32, and saturates as it narrows.
Value* Arithmetic::QuantizeWithAvx512(Value* x) {
  constexpr int kCurrentRounding = 4;
  llvm::Type* words = RegisterType(DType::kUInt32, kFloatsInAvx512);
  Value* zero = llvm::Constant::getNullValue(x->getType());
  Value* rounded =
      builder_.CreateIntrinsic(words, llvm::Intrinsic::x86_avx512_mask_cvtps2udq_512,
                               {builder_.CreateSelect(builder_.CreateFCmpOGT(x, zero), x, zero),
                                llvm::Constant::getNullValue(words), builder_.getInt16(UINT16_MAX),
                                builder_.getInt32(kCurrentRounding)});
  return builder_.CreateTrunc(
      builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, rounded,
                                     llvm::ConstantInt::get(words, UINT8_MAX)),
      RegisterType(DType::kUInt8, kFloatsInAvx512));
}

Value* Arithmetic::Quantize(DType type, Value* x, bool as_floats) {
  if (has_mask_registers_ && type == DType::kUInt8 && !as_floats &&
      x->getType() == RegisterType(DType::kFloat32, kFloatsInAvx512))
    return QuantizeWithAvx512(x);
  x = Saturate(type, x);
  if (as_floats) return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, x);
  // Beside 1.5 * 2^23 a float has no fraction, and its low bits are the integer.
  const llvm::IRBuilderBase::FastMathFlagGuard guard(builder_);
  builder_.clearFastMathFlags();
  Value* sum = builder_.CreateFAdd(x, llvm::ConstantFP::get(x->getType(), 0x1.8p23));
  return builder_.CreateTrunc(
      builder_.CreateBitCast(sum, RegisterType(DType::kInt32, LaneCount(x))),
      RegisterType(type, LaneCount(x)));
}

Value* Arithmetic::Convert(DType from, DType to, Value* value) {
  llvm::Type* type = RegisterType(to, LaneCount(value));
  if (to == DType::kBool) {
    return IsFloat(from)
               ? builder_.CreateFCmpUNE(value, llvm::Constant::getNullValue(value->getType()))
               : builder_.CreateIsNotNull(value);
  }
  if (!IsFloat(to)) {
    if (!IsFloat(from)) return builder_.CreateIntCast(value, type, IsSigned(from));
    if (ByteWidth(to) <= 2) {  // LLVM would saturate lane by lane.
      llvm::Type* words = RegisterType(DType::kInt32, LaneCount(value));
      return builder_.CreateTrunc(builder_.CreateFPToSI(Saturate(to, value), words), type);
    }
    return builder_.CreateIntrinsic(
        IsSigned(to) ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat,
        {type, value->getType()}, {value});
  }
  if (!IsFloat(from)) {
    value =
        IsSigned(from) ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type);
  }
  return IsHalf(to) ? FromMemory(to, ToMemory(to, value)) : builder_.CreateFPCast(value, type);
}

// `a < b ? b : a` is one instruction, and keeps a NaN in a. Only a NaN in b needs more.
Value* Arithmetic::FloatExtreme(ExprKind kind, Value* a, Value* b) {
  const auto is_number = [](Value* value) {
    const auto* constant = UniformConstant<llvm::ConstantFP>(value);
    return constant != nullptr && !constant->isNaN();
  };
  if (is_number(a)) std::swap(a, b);
  Value* extreme = builder_.CreateSelect(
      kind == kMax ? builder_.CreateFCmpOLT(a, b) : builder_.CreateFCmpOGT(a, b), b, a);
  if (is_number(b)) return extreme;
  if (has_mask_registers_) return builder_.CreateSelect(builder_.CreateFCmpORD(b, b), extreme, b);
  // All ones is a NaN, and an `or` is cheaper than a blend.
  llvm::Type* bits =
      a->getType()->getWithNewType(builder_.getIntNTy(a->getType()->getScalarSizeInBits()));
  Value* nan = builder_.CreateSExt(builder_.CreateFCmpUNO(b, b), bits);
  return builder_.CreateBitCast(builder_.CreateOr(builder_.CreateBitCast(extreme, bits), nan),
                                a->getType());
}

Value* Arithmetic::ApplyToFloats(ExprKind kind, std::span<Value* const> operands) {
  Value* a = operands[0];
  Value* b = operands.size() > 1 ? operands[1] : nullptr;
  const auto intrinsic = [&](llvm::Intrinsic::ID id) {
    return builder_.CreateIntrinsic(id, {a->getType()}, {operands.data(), operands.size()});
  };
  switch (kind) {
    case kAdd:
      return builder_.CreateFAdd(a, b);
    case kSub:
      return builder_.CreateFSub(a, b);
    case kMul:
      return builder_.CreateFMul(a, b);
    case kDiv:
      return builder_.CreateFDiv(a, b);
    case kMin:
    case kMax:
      return FloatExtreme(kind, a, b);
    case kLess:
      return builder_.CreateFCmpOLT(a, b);
    case kLessEqual:
      return builder_.CreateFCmpOLE(a, b);
    case kEqual:
      return builder_.CreateFCmpOEQ(a, b);
    case kNotEqual:
      return builder_.CreateFCmpUNE(a, b);
    case kNeg:
      return builder_.CreateFNeg(a);
    case kAbs:
      return intrinsic(llvm::Intrinsic::fabs);
    case kFma:
      return intrinsic(llvm::Intrinsic::fmuladd);
    case kFloor:
      return intrinsic(llvm::Intrinsic::floor);
    case kCeil:
      return intrinsic(llvm::Intrinsic::ceil);
    case kRoundEven:
      return intrinsic(llvm::Intrinsic::roundeven);
    case kSqrt:
      return intrinsic(llvm::Intrinsic::sqrt);
    default:
      LOG(FATAL) << Spelling(kind) << " is not for floats";
  }
}

Value* Arithmetic::Divide(ExprKind kind, bool is_signed, Value* a, Value* b) {
  const bool wants_quotient = kind == kDiv || kind == kFloorDiv;
  const bool floors = is_signed && (kind == kFloorDiv || kind == kFloorMod);
  const auto constant = [&](int64_t value) {
    return llvm::ConstantInt::getSigned(a->getType(), value);
  };
  const auto* known = UniformConstant<llvm::ConstantInt>(b);
  const bool is_positive = known != nullptr && known->getValue().isStrictlyPositive();
  if (floors && is_positive && known->getValue().isPowerOf2()) {
    return wants_quotient ? builder_.CreateAShr(a, known->getValue().logBase2())
                          : builder_.CreateAnd(a, known->getValue() - 1);
  }
  // The instruction traps on 0, and on the lowest value over -1.
  Value* by_zero = builder_.CreateIsNull(b);
  Value* negates = is_signed ? builder_.CreateICmpEQ(b, constant(-1)) : by_zero;
  Value* divisor = builder_.CreateSelect(builder_.CreateOr(by_zero, negates), constant(1), b);
  Value* quotient = is_signed ? builder_.CreateSDiv(a, divisor) : builder_.CreateUDiv(a, divisor);
  Value* remainder = builder_.CreateSub(a, builder_.CreateMul(quotient, divisor));
  if (floors) {
    Value* rounded_up =
        builder_.CreateIsNeg(is_positive ? remainder : builder_.CreateXor(remainder, divisor));
    if (!is_positive)
      rounded_up = builder_.CreateAnd(rounded_up, builder_.CreateIsNotNull(remainder));
    quotient = builder_.CreateAdd(quotient, builder_.CreateSExt(rounded_up, a->getType()));
    remainder =
        builder_.CreateAdd(remainder, builder_.CreateSelect(rounded_up, divisor, constant(0)));
  }
  if (!wants_quotient) return remainder;
  if (is_positive) return quotient;
  return builder_.CreateSelect(by_zero, constant(0),
                               builder_.CreateSelect(negates, builder_.CreateNeg(a), quotient));
}

Value* Arithmetic::ApplyToIntegers(ExprKind kind, bool is_signed,
                                   std::span<Value* const> operands) {
  namespace id = llvm::Intrinsic;
  Value* a = operands[0];
  Value* b = operands.size() > 1 ? operands[1] : nullptr;
  const auto shift = [&] { return builder_.CreateAnd(b, a->getType()->getScalarSizeInBits() - 1); };
  switch (kind) {
    case kAdd:
      return a->getType()->isIntOrIntVectorTy(1) ? builder_.CreateOr(a, b)
                                                 : builder_.CreateAdd(a, b);
    case kSub:
      return builder_.CreateSub(a, b);
    case kMul:
      return builder_.CreateMul(a, b);
    case kDiv:
    case kRem:
    case kFloorDiv:
    case kFloorMod:
      return Divide(kind, is_signed, a, b);
    case kMin:
      return builder_.CreateBinaryIntrinsic(is_signed ? id::smin : id::umin, a, b);
    case kMax:
      return builder_.CreateBinaryIntrinsic(is_signed ? id::smax : id::umax, a, b);
    case kLess:
      return is_signed ? builder_.CreateICmpSLT(a, b) : builder_.CreateICmpULT(a, b);
    case kLessEqual:
      return is_signed ? builder_.CreateICmpSLE(a, b) : builder_.CreateICmpULE(a, b);
    case kEqual:
      return builder_.CreateICmpEQ(a, b);
    case kNotEqual:
      return builder_.CreateICmpNE(a, b);
    case kAnd:
      return builder_.CreateAnd(a, b);
    case kOr:
      return builder_.CreateOr(a, b);
    case kXor:
      return builder_.CreateXor(a, b);
    case kNot:
      return builder_.CreateNot(a);
    case kShiftLeft:
      return builder_.CreateShl(a, shift());
    case kShiftRight:
      return is_signed ? builder_.CreateAShr(a, shift()) : builder_.CreateLShr(a, shift());
    case kNeg:
      return builder_.CreateNeg(a);
    case kAbs:
      return is_signed ? builder_.CreateBinaryIntrinsic(id::abs, a, builder_.getFalse()) : a;
    default:
      LOG(FATAL) << Spelling(kind) << " is not for integers";
  }
}

// The even lanes and the odd ones are multiplied where they lie, so nothing is widened or narrowed.
Value* Arithmetic::HighProduct(Value* a, Value* b) {
  const int lanes = LaneCount(a);
  llvm::Type* pairs = llvm::FixedVectorType::get(builder_.getInt64Ty(), lanes / 2);
  const auto product = [&](bool is_odd) {
    const auto half = [&](Value* x) {
      Value* pair = builder_.CreateBitCast(x, pairs);
      if (is_odd) pair = builder_.CreateLShr(pair, 32);
      return builder_.CreateAShr(builder_.CreateShl(pair, 32), 32);
    };
    Value* first = half(a);
    Value* exact = builder_.CreateMul(first, half(b));
    return builder_.CreateBitCast(
        builder_.CreateAdd(exact, llvm::ConstantInt::get(pairs, uint64_t{1} << 31U)), a->getType());
  };
  std::vector<int> highs(lanes);
  for (int lane = 0; lane < lanes; ++lane) highs[lane] = lane % 2 == 0 ? lane + 1 : lanes + lane;
  Value* even = product(false);
  return builder_.CreateShuffleVector(even, product(true), highs);
}

// Halves the vector for as long as its length is even.
Value* Arithmetic::ReduceLanes(ExprKind combine, DType type, Value* vector) {
  const auto apply = [&](Value* a, Value* b) {
    const std::array operands = {a, b};
    return IsFloat(type) ? ApplyToFloats(combine, operands)
                         : ApplyToIntegers(combine, IsSigned(type), operands);
  };
  const auto slice = [&](int first, int count) {
    std::vector<int> lanes(count);
    std::iota(lanes.begin(), lanes.end(), first);
    return builder_.CreateShuffleVector(vector, lanes);
  };
  int lanes = LaneCount(vector);
  for (; lanes % 2 == 0 && lanes > 2; lanes /= 2) {
    Value* low = slice(0, lanes / 2);
    vector = apply(low, slice(lanes / 2, lanes / 2));
  }
  Value* total = builder_.CreateExtractElement(vector, uint64_t{0});
  for (int lane = 1; lane < lanes; ++lane) {
    total = apply(total, builder_.CreateExtractElement(vector, lane));
  }
  return total;
}

Value* Arithmetic::Apply(const Expr& node, std::span<Value* const> operands) {
  const DType type = node.type();
  switch (node.kind()) {
    case kInt:
      return llvm::ConstantInt::get(RegisterType(type), node.int_value(), IsSigned(type));
    case kFloat:
      return llvm::ConstantFP::get(RegisterType(type), node.float_value());
    case kCast:
      return Convert(node[0].type(), type, operands[0]);
    case kBitcast:
      return FromMemory(type, builder_.CreateBitCast(ToMemory(node[0].type(), operands[0]),
                                                     MemoryType(type, LaneCount(operands[0]))));
    case kSelect:
      return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    case kBroadcast:
      return builder_.CreateVectorSplat(node.lanes(), operands[0]);
    case kRamp: {
      std::vector<llvm::Constant*> steps;
      for (int lane = 0; lane < node.lanes(); ++lane) {
        steps.push_back(builder_.getInt64(lane * node[1].int_value()));
      }
      return builder_.CreateAdd(builder_.CreateVectorSplat(node.lanes(), operands[0]),
                                llvm::ConstantVector::get(steps));
    }
    case kLanes: {
      Value* vector = llvm::PoisonValue::get(RegisterType(type, node.lanes()));
      for (int lane = 0; lane < node.lanes(); ++lane) {
        vector = builder_.CreateInsertElement(vector, operands[lane], lane);
      }
      return vector;
    }
    case kReduceLanes:
      return ReduceLanes(static_cast<ExprKind>(node.id()), type, operands[0]);
    default:
      return IsFloat(node[0].type())
                 ? ApplyToFloats(node.kind(), operands)
                 : ApplyToIntegers(node.kind(), IsSigned(node[0].type()), operands);
  }
}

std::vector<Value*> Arithmetic::ApplyMathFunction(ExprKind kind, DType type,
                                                  std::span<const std::vector<Value*>> calls) {
  std::vector<Expr> placeholders;
  for (int i = 0; i < std::ssize(calls[0]); ++i) {
    placeholders.push_back(Accumulator(i, IsHalf(type) ? DType::kFloat32 : type));
  }
  // By hash, because comparing the shared nodes of an expansion would take exponential time.
  std::unordered_map<uint64_t, std::vector<Value*>> emitted;
  const auto emit = [&](const auto& self, const Expr& node) -> const std::vector<Value*>& {
    std::vector<Value*>& values = emitted[node.hash()];
    if (!values.empty()) return values;
    for (const Expr& operand : node.operands()) self(self, operand);
    for (size_t call = 0; call < calls.size(); ++call) {
      std::vector<Value*> operands;
      for (const Expr& operand : node.operands()) operands.push_back(self(self, operand)[call]);
      Value* value = node.Is(kAccumulator) ? calls[call][node.id()] : Apply(node, operands);
      // The expansion is written for scalars, so its constants are widened here.
      const int lanes = LaneCount(calls[call][0]);
      values.push_back(LaneCount(value) == lanes ? value
                                                 : builder_.CreateVectorSplat(lanes, value));
    }
    return values;
  };
  return emit(emit, ExpandMathFunction(kind, placeholders));
}

}  // namespace hone::codegen
