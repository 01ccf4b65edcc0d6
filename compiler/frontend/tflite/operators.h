// The closed table of the TFLite operators that hone imports.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/tflite/call.h"

namespace hone::frontend::tflite {

struct Results : std::vector<Term> {
  using vector::vector;
  // NOLINTBEGIN(google-explicit-constructor): converters return these as they are.
  Results(const Term& only) : vector({only}) {}
  Results(std::vector<Term> all) : vector(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)
};

struct LiteOperator {
  // Whatever the kind, a result in floats is quantised if its tensor is.
  enum class Kind : uint8_t {
    kFloats,  // It gets real numbers for its quantised inputs.
    kTable,   // The same, and it is a function of each element of its one input.
    kMoves,   // It gets the elements as they are, but with the result's scale.
    kOwn,     // It gets them as they are.
  };

  std::string_view names;  // Between spaces.
  Results (*convert)(LiteCall& call);
  Kind kind = Kind::kFloats;
  // How many fields of its options hone knows. A node with a later one is refused.
  int options = 0;
};

// Each family's rows are in the file of its name.
std::vector<LiteOperator> Elementwise();
std::vector<LiteOperator> Images();
std::vector<LiteOperator> Indexing();
std::vector<LiteOperator> Layers();
std::vector<LiteOperator> Movement();
std::vector<LiteOperator> Reductions();
std::vector<LiteOperator> Sequences();

// Null if there is none.
const LiteOperator* FindLiteOperator(std::string_view name);

// Gives the outputs in their declared types. With `avoids_floats`, a function of bytes is a table.
Values Convert(const LiteOperator& op, LiteCall call, bool avoids_floats);

// As rows of a Markdown table.
std::string LiteOperatorTable();

}  // namespace hone::frontend::tflite
