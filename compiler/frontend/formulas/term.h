// Writes formulas on tensors as they read on paper: (x - mean) * (variance + 1e-5).Apply(kRsqrt).
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"

namespace hone::frontend {

// A value, or the first failure among its parts. Axes are valid and not negative.
class Term : public ValueOr {
 public:
  // A number or a size takes the element type of the tensor that it meets.
  class Operand {
   public:
    // NOLINTBEGIN(google-explicit-constructor): formulas mix these freely.
    Operand(const ValueOr& value) : value_(value) {}
    Operand(const TypedValue& value) : value_(ValueOr(value)) {}
    Operand(double number) : value_(number) {}
    Operand(int number) : value_(Size(number)) {}
    Operand(int64_t number) : value_(Size(number)) {}
    Operand(const Size& size) : value_(size) {}
    // NOLINTEND(google-explicit-constructor)

   private:
    friend class Term;
    std::variant<ValueOr, double, Size> value_;
  };

  Term(NetworkWriter& writer, ValueOr value) : ValueOr(std::move(value)), writer_(&writer) {}

  NetworkWriter& writer() const { return *writer_; }
  // The operand as a tensor, in this one's element type if it is a number.
  Term Like(const Operand& operand) const;

  Term Apply(Op op, Attributes attributes = {}) const;
  Term With(Op op, const Operand& other, Attributes attributes = {}) const;
  Term Equals(const Operand& other) const { return With(Op::kEqual, other); }
  Term Clamp(const Operand& low, const Operand& high) const;
  // Of a condition. One of the choices is a tensor.
  Term Choose(const Operand& then, const Operand& otherwise) const;
  Term Cast(DType type) const { return Of(writer_->Cast(*this, type)); }
  // No axes leave it as it is.
  Term Reduce(Op op, const Ints& axes, bool keeps_axes = false) const;
  // The int64 place of the first largest element.
  Term ArgMax(int64_t axis) const;

  Term Reshape(const Sizes& shape) const { return Of(writer_->Reshape(*this, shape)); }
  Term Flatten() const;
  Term Unsqueeze(int64_t axis) const { return Apply(Op::kExpandDims, {{"axis", axis}}); }
  Term Transpose(const Ints& axes) const { return Of(writer_->Transpose(*this, axes)); }
  Term MoveAxis(int64_t from, int64_t to) const;
  Term BroadcastTo(const Sizes& shape) const { return Of(writer_->BroadcastTo(*this, shape)); }
  Term AlongAxis(int64_t axis, int64_t rank) const {
    return Of(writer_->AlongAxis(*this, axis, rank));
  }

  // Exactly `count` elements, which must be there.
  Term Part(int64_t axis, const Size& first, const Size& count) const;
  // Without the axis.
  Term At(int64_t axis, const Size& place) const;
  Term Reverse(int64_t axis) const;
  Term Pad(int64_t axis, const Size& before, const Size& after, const Operand& fill = 0) const;
  // These two clamp places, so they are for those that the formula itself made.
  Term Take(int64_t axis, const ValueOr& places, int64_t batch_axes = 0) const;
  Term Gather(int64_t axis, const ValueOr& places) const {
    return With(Op::kGather, places, {{"axis", axis}, {"mode", "fast"}});
  }
  // These integers, but the run fails unless each is at least `low` and below `end`.
  Term Within(const Size& low, const Size& end, const std::string& what = "the index") const {
    return Apply(Op::kCheckRange, {{"low", low}, {"end", end}, {"what", what}});
  }
  // Take, for places that the model gives. None may be negative.
  Term LookUp(int64_t axis, const Term& places, const std::string& what = "the index") const {
    if (!ok() || axis >= value().rank()) return Take(axis, places);  // Which says what is wrong.
    return Take(axis, places.Within(0, value().sizes()[axis], what));
  }

 private:
  Term Of(ValueOr value) const { return {*writer_, std::move(value)}; }

  NetworkWriter* writer_;
};

inline Term operator+(const Term& a, const Term::Operand& b) { return a.With(Op::kAdd, b); }
inline Term operator-(const Term& a, const Term::Operand& b) { return a.With(Op::kSubtract, b); }
inline Term operator*(const Term& a, const Term::Operand& b) { return a.With(Op::kMultiply, b); }
inline Term operator/(const Term& a, const Term::Operand& b) { return a.With(Op::kDivide, b); }
inline Term operator-(double a, const Term& b) { return b.Like(a) - b; }
inline Term operator/(double a, const Term& b) { return b.Like(a) / b; }
inline Term operator-(const Term& a) { return a.Apply(Op::kNegative); }
inline Term operator<(const Term& a, const Term::Operand& b) { return a.With(Op::kLess, b); }
inline Term operator<=(const Term& a, const Term::Operand& b) { return a.With(Op::kLessEqual, b); }
inline Term operator>(const Term& a, const Term::Operand& b) { return a.With(Op::kGreater, b); }
inline Term operator>=(const Term& a, const Term::Operand& b) {
  return a.With(Op::kGreaterEqual, b);
}
inline Term operator&(const Term& a, const Term& b) { return a.With(Op::kLogicalAnd, b); }
inline Term operator|(const Term& a, const Term& b) { return a.With(Op::kLogicalOr, b); }
inline Term operator~(const Term& a) { return a.Apply(Op::kLogicalNot); }

// These need a part or more.
Term Concatenate(const std::vector<Term>& parts, int64_t axis);
Term Stack(std::vector<Term> parts, int64_t axis);

// 0, 1, ..., length - 1.
inline Term Count(NetworkWriter& writer, const Size& length, DType type = DType::kInt64) {
  return Term(writer, writer.Iota(length)).Cast(type);
}

}  // namespace hone::frontend
