// What keeps a model from being imported.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/frontend/onnx/model.h"

namespace hone::frontend {

class Faults {
 public:
  // The status of a step whose fault has been added already. Adding it does nothing.
  static absl::Status Reported() { return absl::CancelledError(""); }

  bool empty() const { return unsupported_.empty() && first_error_.ok(); }

  // `place` is "input 'x'" or the like.
  void Add(const std::string& place, const absl::Status& status);
  void Add(const OnnxNode& node, const absl::Status& status);
  void AddUnknownOperator(const OnnxNode& node);

  // A line for each thing that is unsupported, with where it is used.
  std::vector<std::string> Unsupported() const;
  absl::Status Report() const;
  // The names of the nodes that have a fault of any kind.
  const std::set<std::string>& nodes() const { return nodes_; }

 private:
  struct Uses {
    std::string first_place;
    int count = 0;
  };

  void AddUnsupported(const std::string& what, const std::string& place);

  std::map<std::string, Uses> unsupported_;
  std::set<std::string> nodes_;
  absl::Status first_error_;
};

}  // namespace hone::frontend
