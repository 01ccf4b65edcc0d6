// Adds constants to a list, each only once.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "compiler/tensor/array.h"

namespace hone::passes {

class ConstantPool {
 public:
  explicit ConstantPool(std::vector<Array>& constants) : constants_(constants) {}

  // Gives the place of an equal one that it has added before, if there is one.
  int Add(const Array& constant);

 private:
  std::vector<Array>& constants_;
  std::map<size_t, std::vector<int>> places_;  // By hash.
};

}  // namespace hone::passes
