// The closed table of the ATen operators that hone imports.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/torch/call.h"

namespace hone::frontend::torch {

struct AtenOperator {
  enum class Kind : uint8_t {
    kComputes,  // It gets its 16-bit floats in float32.
    kExact,     // It gets them as they are.
    kComplex,   // It may get complex tensors, and gives its own meaning to their last axis.
    // From here on it only moves elements, and so applies to each part of a complex tensor.
    kMoves,
    kView,
    kViewIfItCan,
  };

  // Between spaces. Each stands for all its overloads, and its forms that work in place or copy.
  std::string_view names;
  // Several results are a list. It may leave out the last ones, and then they must be unused.
  // They are cast to the types that the file declares.
  Value (*convert)(AtenCall& call);
  // Of the arguments but the first. A node with another is refused, so none can be ignored by
  // mistake.
  std::string_view parameters = {};
  Kind kind = Kind::kComputes;
  // For a view: its base, with the view's elements replaced.
  Term (*put_back)(AtenCall& call, const Term& elements) = nullptr;

  bool IsView() const { return kind >= Kind::kView; }
};

// Each family's rows are in the file of its name.
std::vector<AtenOperator> Activations();
std::vector<AtenOperator> Arithmetic();
std::vector<AtenOperator> Attention();
std::vector<AtenOperator> ComplexNumbers();
std::vector<AtenOperator> Convolutions();
std::vector<AtenOperator> Creation();
std::vector<AtenOperator> Indexing();
std::vector<AtenOperator> Losses();
std::vector<AtenOperator> Movement();
std::vector<AtenOperator> Normalizations();
std::vector<AtenOperator> Numbers();
std::vector<AtenOperator> Ordering();
std::vector<AtenOperator> Pools();
std::vector<AtenOperator> Products();
std::vector<AtenOperator> Recurrent();
std::vector<AtenOperator> Reductions();
std::vector<AtenOperator> Resampling();
std::vector<AtenOperator> Views();

// Null if there is none. For a node with complex tensors, a row of ComplexNumbers comes first.
const AtenOperator* FindAtenOperator(std::string_view name, bool is_complex = false);

// Refuses an argument that the row does not list.
void CheckParameters(const AtenOperator& op, const Node& node);

// As rows of a Markdown table.
std::string AtenOperatorTable();

}  // namespace hone::frontend::torch
