// Divides the nodes of a graph that hone may take into parts that each become one library.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "bindings/onnxruntime/ort.h"

namespace hone::provider {

struct Part {
  std::vector<size_t> nodes;  // Places in the graph's order.
  std::vector<Ort::ConstValueInfo> inputs;
  std::vector<Ort::ConstValueInfo> constants;
  std::vector<std::string> outputs;
};

class Division {
 public:
  explicit Division(Ort::ConstGraph graph);

  const std::vector<Ort::ConstNode>& nodes() const { return nodes_; }
  // Why each is left to other providers.
  const std::map<size_t, std::string>& left() const { return left_; }

  void Leave(size_t node, const std::string& reason) { left_.try_emplace(node, reason); }

  // As few as can be, such that no path leads out of a part and back into it. It first leaves the
  // nodes that would give a part an input of unknown rank.
  std::vector<Part> Parts();

 private:
  std::vector<Part> Group() const;
  void FindBoundary(Part& part) const;

  std::vector<Ort::ConstNode> nodes_;  // Producers come first.
  std::map<std::string, size_t> producers_;
  std::map<std::string, std::vector<size_t>> consumers_;
  std::map<size_t, std::string> left_;
};

}  // namespace hone::provider
