// Pack and Unpack. Each group of digits is a number, and those are a stream of bits in words.

#include <bit>

#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

struct Groups {
  int64_t radix;
  Ints powers;    // Of the radix, for each digit of a group.
  int64_t width;  // In bits.
};

absl::StatusOr<Groups> ReadGroups(const NodeWriter& node) {
  const int64_t bits = node.Int("bits", 0);
  const int64_t radix = node.Int("radix", bits >= 1 && bits <= 8 ? int64_t{1} << bits : 0);
  const int64_t digits = node.Int("group_size", bits != 0 ? 1 : 0);
  if (radix < 2 || radix > 256 || digits < 1 ||
      (bits != 0 && (node.Flag("radix") || node.Flag("group_size"))))
    return InvalidError("it needs bits from 1 to 8, or else a radix to 256 and a group_size");
  Ints powers;
  int64_t end = 1;
  while (std::ssize(powers) < digits) {
    powers.push_back(end);
    if (__builtin_mul_overflow(end, radix, &end)) return InvalidError("a group exceeds 63 bits");
  }
  return Groups{radix, powers, std::bit_width(static_cast<uint64_t>(end - 1))};
}

// Reads the last axis as a stream of numbers of `from` bits, and gives `count` of `to` bits.
Term Regroup(const Term& numbers, int64_t from, int64_t to, const Size& count) {
  if (!numbers.ok()) return numbers;
  const int64_t last = numbers->rank() - 1;
  const Term bit = Count(numbers.writer(), to);
  const Term place = Count(numbers.writer(), count).Unsqueeze(1) * to + bit;
  return numbers.Pad(last, 0, 1)
      .Take(last, place / from)
      .With(kRightShift, place.With(kMod, from))
      .With(kBitwiseAnd, 1)
      .With(kLeftShift, bit)
      .Reduce(kSum, {last + 1});
}

ValueOr Pack(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Groups groups, ReadGroups(node));
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("output_type", DType::kUInt8));
  const int64_t last = node.input(0).rank() - 1;
  const int64_t digits = std::ssize(groups.powers);
  const int64_t word = int64_t{8} * ByteWidth(type);
  const Size count = CeilDiv(node.input(0).sizes()[axis], digits);
  const Term places = Count(node, count).Unsqueeze(1) * digits + Count(node, digits);
  const Term codes = node.In(0).MoveAxis(axis, last).Cast(DType::kInt64).Pad(last, 0, 1);
  const Term numbers =
      (codes.Take(last, places) * node.SizeVector(groups.powers)).Reduce(kSum, {last + 1});
  return Regroup(numbers, groups.width, word, CeilDiv(count * groups.width, word))
      .Cast(type)
      .MoveAxis(last, axis);
}

ValueOr Unpack(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Groups groups, ReadGroups(node));
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  HONE_ASSIGN_OR_RETURN(const Size count, node.OneSize(1, "count"));
  const int64_t last = node.input(0).rank() - 1;
  const int64_t digits = std::ssize(groups.powers);
  const int64_t word = int64_t{8} * ByteWidth(node.input(0).dtype());
  const Size group_count = CeilDiv(count, digits);
  const Term words = node.In(0)
                         .MoveAxis(axis, last)
                         .Part(last, 0, CeilDiv(group_count * groups.width, word))
                         .Cast(DType::kInt64);
  const Term place = Count(node, count);
  return (Regroup(words, word, groups.width, group_count).Take(last, place / digits) /
          node.Of(node.SizeVector(groups.powers)).Take(0, place.With(kMod, digits)))
      .With(kMod, groups.radix)
      .Cast(DType::kUInt8)
      .MoveAxis(last, axis);
}

}  // namespace

std::vector<OnnxOperator> OnnxPacking() {
  const std::vector<OnnxAttributeRule> groups = {
      {"axis", kInt}, {"bits", kInt}, {"group_size", kInt}, {"radix", kInt}};
  std::vector<OnnxAttributeRule> words = groups;
  words.push_back({"output_type", kInt, "2 12"});
  return {{"Pack", Pack, 1, 1, words}, {"Unpack", Unpack, 2, 2, groups}};
}

}  // namespace hone::frontend
