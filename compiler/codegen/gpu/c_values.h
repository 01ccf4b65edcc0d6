// Prints a kernel's expressions, each once, as named values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/simplify.h"

namespace hone::codegen {

// One lane of a vector, as a scalar expression.
Expr LaneOf(const Expr& vector, int lane);

class ValuePrinter {
 public:
  explicit ValuePrinter(const loop::Kernel& kernel) : kernel_(kernel) {}

  void Line(std::string_view text);
  // Values that are named inside the braces end with them.
  void Open(std::string_view header);
  void Open(const loop::If& branch);
  void Close();
  const std::string& text() const { return text_; }

  // Declares nothing, but lets indices that use the variable be 32 bits wide.
  std::string Introduce(const Expr& variable, const Expr& count);

  // A name or a literal, after whatever lines that takes.
  std::string Name(const Expr& expr) { return Evaluate(expr).text; }
  // The same, except that the last operation is left in place.
  std::string Inline(const Expr& expr);
  std::string Element(int buffer, const Expr& offset);
  // From now on the scalar `expr` is this text.
  void Alias(const Expr& expr, std::string text);
  bool IsKnown(const Expr& expr) const { return Find(expr) != nullptr; }
  std::string NewName();

  // Forgets what was read from buffers that the kernel writes.
  void ForgetWritableMemory() { volatile_.clear(); }

 private:
  struct Value {
    std::string text;
    bool is_volatile = false;
    bool is_narrow = false;  // An index that is held as an int.
  };

  const Value* Find(const Expr& expr) const;
  Value Evaluate(const Expr& expr);
  Value Compute(const Expr& expr);
  Value ComputeLoad(const Expr& load);
  std::string NarrowOperation(const Expr& expr, const std::vector<std::string>& operands) const;
  bool FitsInt(const Expr& expr) const;
  bool IsWritable(int buffer) const {
    return kernel_.buffers[buffer].scope >= loop::BufferScope::kOutput;
  }

  const loop::Kernel& kernel_;
  Simplifier bounds_;
  std::vector<absl::flat_hash_map<Expr, Value>> scopes_;
  absl::flat_hash_map<Expr, Value> volatile_;
  std::string text_;
  int names_ = 0;
};

}  // namespace hone::codegen
