// The operators' names. Their meanings are in compiler/ops, and docs/relay.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hone {

// Enumerator, Relay's name, and the fewest and most operands. The comments give the attributes that
// a checked call has, with their defaults; there, axes are never negative and lists have their full
// length. An attribute in parentheses may be absent.
#define HONE_OPS(X)                                                                               \
  /* Elementwise, with NumPy's broadcasting. The operands share one type. */                      \
  X(kAdd, "add", 2, 2)                                                                            \
  X(kSubtract, "subtract", 2, 2)                                                                  \
  X(kMultiply, "multiply", 2, 2)                                                                  \
  X(kDivide, "divide", 2, 2) /* Integers truncate. */                                             \
  X(kPower, "power", 2, 2)                                                                        \
  X(kMaximum, "maximum", 2, 2)                                                                    \
  X(kMinimum, "minimum", 2, 2)                                                                    \
  X(kMod, "mod", 2, 2)            /* The sign of the dividend. */                                 \
  X(kFloorMod, "floor_mod", 2, 2) /* The sign of the divisor. */                                  \
  X(kFloorDivide, "floor_divide", 2, 2)                                                           \
  X(kEqual, "equal", 2, 2)                                                                        \
  X(kNotEqual, "not_equal", 2, 2)                                                                 \
  X(kLess, "less", 2, 2)                                                                          \
  X(kLessEqual, "less_equal", 2, 2)                                                               \
  X(kGreater, "greater", 2, 2)                                                                    \
  X(kGreaterEqual, "greater_equal", 2, 2)                                                         \
  X(kLogicalAnd, "logical_and", 2, 2)                                                             \
  X(kLogicalOr, "logical_or", 2, 2)                                                               \
  X(kLogicalXor, "logical_xor", 2, 2)                                                             \
  X(kLogicalNot, "logical_not", 1, 1)                                                             \
  X(kBitwiseAnd, "bitwise_and", 2, 2)                                                             \
  X(kBitwiseOr, "bitwise_or", 2, 2)                                                               \
  X(kBitwiseXor, "bitwise_xor", 2, 2)                                                             \
  X(kBitwiseNot, "bitwise_not", 1, 1)                                                             \
  X(kLeftShift, "left_shift", 2, 2)                                                               \
  X(kRightShift, "right_shift", 2, 2)                                                             \
  X(kMultiplyHigh, "multiply_high", 2, 2) /* Of int32: (a * b + 2^31) >> 32, exactly. */          \
  X(kWhere, "where", 3, 3)                /* (condition, x, y) */                                 \
  X(kCast, "cast", 1, 1)                  /* dtype */                                             \
  X(kClip, "clip", 1, 1)                  /* a_min, a_max */                                      \
  X(kCopy, "copy", 1, 1)                                                                          \
  X(kNegative, "negative", 1, 1)                                                                  \
  X(kAbs, "abs", 1, 1)                                                                            \
  X(kSign, "sign", 1, 1)                                                                          \
  X(kSqrt, "sqrt", 1, 1)                                                                          \
  X(kRsqrt, "rsqrt", 1, 1)                                                                        \
  X(kExp, "exp", 1, 1)                                                                            \
  X(kLog, "log", 1, 1)                                                                            \
  X(kErf, "erf", 1, 1)                                                                            \
  X(kReinterpret, "reinterpret", 1, 1) /* dtype, of the same width */                             \
  X(kSin, "sin", 1, 1)                                                                            \
  X(kCos, "cos", 1, 1)                                                                            \
  X(kAtan, "atan", 1, 1)                                                                          \
  X(kTanh, "tanh", 1, 1)                                                                          \
  X(kSigmoid, "sigmoid", 1, 1)                                                                    \
  X(kFloor, "floor", 1, 1)                                                                        \
  X(kCeil, "ceil", 1, 1)                                                                          \
  X(kRound, "round", 1, 1)          /* Halves go away from zero. */                               \
  X(kRoundEven, "round_even", 1, 1) /* Halves go to even, as in ONNX. */                          \
  X(kIsNan, "isnan", 1, 1)                                                                        \
  X(kIsInf, "isinf", 1, 1)                                                                        \
  X(kRelu, "nn.relu", 1, 1)                                                                       \
  X(kLeakyRelu, "nn.leaky_relu", 1, 1) /* alpha=0.25 */                                           \
  /* (x, scale, zero), all float32: out_dtype. round_even(x / scale) + zero, saturated. */        \
  X(kQuantize, "quantize_linear", 3, 3)                                                           \
  X(kDequantize, "dequantize_linear", 2, 3) /* (integers, scale, zero): the inverse. */           \
  X(kSubtractZero, "subtract_zero", 2, 2)   /* Of any two types of integers. Gives int32. */      \
  /* The second operand is a vector along axis=1. */                                              \
  X(kPRelu, "nn.prelu", 2, 2)                                                                     \
  X(kBiasAdd, "nn.bias_add", 2, 2)                                                                \
  X(kDropout, "nn.dropout", 1, 1) /* rate=0.5. Gives (data, ones). */                             \
  /* Shapes. */                                                                                   \
  X(kReshape, "reshape", 1, 1)        /* newshape, (allowzero) */                                 \
  X(kSqueeze, "squeeze", 1, 1)        /* axis=[all of size 1] */                                  \
  X(kExpandDims, "expand_dims", 1, 1) /* axis, num_newaxis=1 */                                   \
  X(kBatchFlatten, "nn.batch_flatten", 1, 1)                                                      \
  X(kTranspose, "transpose", 1, 1) /* axes=[reversed] */                                          \
  /* begin, end, strides=[1...], as in Python. Also takes axes and slice_mode. */                 \
  X(kStridedSlice, "strided_slice", 1, 1)                                                         \
  /* indices_or_sections=[cuts] or a count, axis=0. Gives a tuple. */                             \
  X(kSplit, "split", 1, 1)                                                                        \
  /* axis=0. The parts are its operands; only the text form wraps them in a tuple. */             \
  X(kConcatenate, "concatenate", 1, 65536)                                                        \
  /* (rows, further rows...): (length). A concatenation on axis 0 that must be that long. */      \
  /* A stream does it in place. */                                                                \
  X(kAppend, "append", 2, 65536)                                                                  \
  /* (past [b, h, p, d], new [b, h, s, d], int64 starts [b]): length. The past, with zeros */     \
  /* after it up to that length, and with each sample's new rows from its start on. */            \
  X(kUpdateCache, "update_cache", 3, 3)                                                           \
  /* ([panels, k, width]): rows, transposed=False, dtype. The [rows, k] matrix in them. */        \
  X(kFromPanels, "from_panels", 1, 1)                                                             \
  X(kBroadcastTo, "broadcast_to", 1, 1) /* shape */                                               \
  X(kTile, "tile", 1, 1)                /* reps */                                                \
  X(kFull, "full", 1, 1)                /* (scalar): shape, dtype=the scalar's */                 \
  X(kZeros, "zeros", 0, 0)              /* shape, dtype */                                        \
  X(kOnes, "ones", 0, 0)                                                                          \
  /* These give int64 vectors: 0 to length - 1; values; and the operand's sizes. */               \
  X(kIota, "iota", 0, 0)                                                                          \
  X(kSizes, "sizes", 0, 0)                                                                        \
  X(kSizesOf, "sizes_of", 1, 1)                                                                   \
  /* (data, scalar): pad_width=[[before, after]...], pad_mode="constant", "edge", "reflect" */    \
  /* or "wrap". A negative width crops. */                                                        \
  X(kPad, "nn.pad", 1, 2)                                                                         \
  /* (data, indices): (axis), batch_dims=0, mode="clip", "wrap", "fast" or "checked". In the */   \
  /* last two a negative index counts from the end. One that is still outside is clamped in */    \
  /* "fast", and fails the run in "checked". */                                                   \
  X(kTake, "take", 2, 2)                                                                          \
  /* (data, indices): axis, mode="checked" or "fast". ONNX's GatherElements. */                   \
  X(kGather, "gather", 2, 2)                                                                      \
  /* (integers): low, end, what="the index". Gives them, or fails the run if one is outside. */   \
  X(kCheckRange, "check_range", 1, 1)                                                             \
  /* (data, booleans): what. Gives the data, or fails the run with that text if one is false. */  \
  X(kCheckAll, "check_all", 2, 2)                                                                 \
  /* (constant): name. What the caller has set under that name, or else the constant. */          \
  X(kOptionalInput, "optional_input", 1, 1)                                                       \
  /* repeatable=False. A uint64 that differs each time, unless the caller sets "hone_seed". */    \
  X(kDrawSeed, "draw_seed", 0, 0)                                                                 \
  /* (integers): low, end. What a check compiles to: the four int64 of runtime::CheckReport. */   \
  X(kRangeReport, "range_report", 1, 1)                                                           \
  /* (uint32 rows, scales, zeros): bits, block_size, depth. Unpacks `depth` float32s from each */ \
  /* row, lowest bits first. A block of them shares a scale, and a zero that is mid-range if      \
   * absent. */                                                                                   \
  X(kDequantizeBlocks, "dequantize_blocks", 2, 3)                                                 \
  /* (data, indices, updates): axis, reduction="update", "add", "mul", "min" or "max". */         \
  /* The inverse of gather, with its modes. Updates apply in order. In "fast", those outside */   \
  /* the data do nothing. */                                                                      \
  X(kScatter, "scatter_elements", 3, 3)                                                           \
  /* axis=-1, is_ascend=True, k=all. Gives the int64 places of the first k in a stable order. */  \
  X(kArgSort, "stable_order", 1, 1)                                                               \
  X(kCumulativeSum, "running_sum", 1, 1) /* axis, product=False */                                \
  /* (a vector of booleans): count. The int64 places of the first `count` true ones, then 0s. */  \
  X(kTruePlaces, "true_places", 1, 1)                                                             \
  /* (boxes [b, n, 4] by low and high corner, scores [b, c, n], overlap, least score): most. */   \
  /* Gives [b, c, most] int32s: the boxes that non-maximum suppression keeps, and then -1. */     \
  X(kSuppressBoxes, "suppress_boxes", 3, 4)                                                       \
  /* (NHWC images, boxes [n, 4] as top, left, height and width, their images): bins=[h, w], */    \
  /* samples=0, mode="avg" or "max". ONNX's RoiAlign, giving [n, h, w, C]. */                     \
  X(kPoolBoxes, "pool_boxes", 3, 3)                                                               \
  /* ([rows, 2, n], the first n / 2 powers of a root of 1 as [2, n / 2]). The real parts come */  \
  /* first, and n is a power of two. */                                                           \
  X(kFourier, "fourier", 2, 2)                                                                    \
  /* Reductions: axis=[all], keepdims=False. They also take exclude. */                           \
  X(kSum, "sum", 1, 1)                                                                            \
  X(kMean, "mean", 1, 1)                                                                          \
  X(kMax, "max", 1, 1)                                                                            \
  X(kMin, "min", 1, 1)                                                                            \
  X(kProd, "prod", 1, 1)                                                                          \
  X(kAll, "all", 1, 1)                                                                            \
  X(kAny, "any", 1, 1)                                                                            \
  X(kVariance, "variance", 2, 2) /* (data, mean with keepdims): unbiased=False */                 \
  X(kArgMax, "argmax", 1, 1)     /* select_last_index=False. Gives int32. */                      \
  X(kArgMin, "argmin", 1, 1)                                                                      \
  /* Normalisations. */                                                                           \
  X(kSoftmax, "nn.softmax", 1, 1) /* axis=-1 */                                                   \
  X(kLogSoftmax, "nn.log_softmax", 1, 1)                                                          \
  /* (data, gamma, beta): axis=-1, epsilon=1e-5, center=True, scale=True */                       \
  X(kLayerNorm, "nn.layer_norm", 3, 3)                                                            \
  /* (data, gamma, beta, mean, variance): likewise, but axis=1. Gives (out, mean, variance). */   \
  X(kBatchNorm, "nn.batch_norm", 5, 5)                                                            \
  /* Products: (out_dtype). The first two also take units. */                                     \
  X(kDense, "nn.dense", 2, 2)   /* [..., k] by [n, k] */                                          \
  X(kMatmul, "nn.matmul", 2, 2) /* transpose_a=False, transpose_b=False. NumPy's matmul. */       \
  X(kBatchMatmul, "nn.batch_matmul", 2, 2) /* Likewise, of rank 3. */                             \
  /* (float32 [..., k], then the operands of dequantize_blocks): bits, block_size, depth. */      \
  /* nn.dense, but it rounds each block of the data to int8, and sums it in integers. */          \
  X(kDenseBlocks, "nn.dense_blocks", 3, 4)                                                        \
  /* (queries [b, g, r, s, d], keys and values [b, g, t, _], int64 starts [b]): scale, */         \
  /* softcap=0, window=0, parts=0. Query i sees the keys up to min(start, t - s) + i. With */     \
  /* parts, axis 1 is a share of the keys, and a last column has log(sum(exp(scores))). */        \
  /* With gaps=True, the queries' own keys are the last s, and from start to those is unseen. */  \
  X(kCausalAttention, "nn.causal_attention", 4, 4)                                                \
  /* strides, padding=[befores..., afters...], dilation, groups=1, data_layout="NCHW", */         \
  /* kernel_layout="OIHW", (out_layout), (out_dtype). Also take channels and kernel_size. */      \
  X(kConv1d, "nn.conv1d", 2, 2) /* "NCW", "OIW" */                                                \
  X(kConv2d, "nn.conv2d", 2, 2)                                                                   \
  X(kConv3d, "nn.conv3d", 2, 2) /* "NCDHW", "OIDHW" */                                            \
  /* pool_size, strides, padding, dilation, layout="NCHW", ceil_mode=False */                     \
  X(kMaxPool1d, "nn.max_pool1d", 1, 1)                                                            \
  X(kMaxPool2d, "nn.max_pool2d", 1, 1)                                                            \
  X(kMaxPool3d, "nn.max_pool3d", 1, 1)                                                            \
  /* Likewise, and count_include_pad=False. */                                                    \
  X(kAvgPool1d, "nn.avg_pool1d", 1, 1)                                                            \
  X(kAvgPool2d, "nn.avg_pool2d", 1, 1)                                                            \
  X(kAvgPool3d, "nn.avg_pool3d", 1, 1)                                                            \
  /* layout="NCHW" */                                                                             \
  X(kGlobalMaxPool2d, "nn.global_max_pool2d", 1, 1)                                               \
  X(kGlobalAvgPool2d, "nn.global_avg_pool2d", 1, 1)                                               \
  /* output_size=[the input's], layout="NCHW" */                                                  \
  X(kAdaptiveMaxPool1d, "nn.adaptive_max_pool1d", 1, 1)                                           \
  X(kAdaptiveMaxPool2d, "nn.adaptive_max_pool2d", 1, 1)                                           \
  X(kAdaptiveMaxPool3d, "nn.adaptive_max_pool3d", 1, 1)                                           \
  X(kAdaptiveAvgPool1d, "nn.adaptive_avg_pool1d", 1, 1)                                           \
  X(kAdaptiveAvgPool2d, "nn.adaptive_avg_pool2d", 1, 1)                                           \
  X(kAdaptiveAvgPool3d, "nn.adaptive_avg_pool3d", 1, 1)

enum class Op : uint8_t {
#define HONE_ENUMERATOR(op, name, fewest, most) op,
  HONE_OPS(HONE_ENUMERATOR)
#undef HONE_ENUMERATOR
};

std::string_view OpName(Op op);
std::optional<Op> FindOp(std::string_view name);

// Whether its result comes from the caller's context. Only the VM can run it, and it never folds.
constexpr bool ReadsContext(Op op) { return op == Op::kOptionalInput || op == Op::kDrawSeed; }
inline constexpr std::string_view kSeedInput = "hone_seed";

struct OperandCount {
  int fewest;
  int most;
};
OperandCount OperandCountOf(Op op);

}  // namespace hone
