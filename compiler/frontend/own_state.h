// State that a model's file declares, with the value that it starts from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"

namespace hone::frontend {

class OwnState {
 public:
  explicit OwnState(NetworkWriter& writer) : writer_(writer) {}

  // Adds an input, and gives the tensor's value at the start of a run.
  ValueOr Read(const std::string& name, const Array& first);

  // Adds an output for each of those, given their values at the end of the run.
  void Finish(const std::vector<TypedValue>& last, std::vector<TypedValue>& outputs,
              std::vector<std::string>& names);

 private:
  NetworkWriter& writer_;
  std::vector<std::string> names_;
  // A stream's state starts as zeros, so this one tells the first run from the others.
  std::optional<ValueOr> has_run_;
};

}  // namespace hone::frontend
