// What keeps a model from being imported.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace hone::frontend {

struct Refusals {
  std::vector<std::string> unsupported;  // A line for each thing.
  std::vector<std::string> nodes;        // Those that are unsupported or wrong, by name.
};

class Faults {
 public:
  // The status of a step whose fault has been added already. Adding it does nothing.
  static absl::Status Reported() { return absl::CancelledError(""); }

  bool empty() const { return unsupported_.empty() && first_error_.ok(); }

  // `place` is "input 'x'" or the like.
  void Add(const std::string& place, const absl::Status& status);
  void Add(const std::string& op, const std::string& node, const absl::Status& status);
  void AddUnknownOperator(const std::string& op, const std::string& node);

  // A line for each thing that is unsupported, with where it is used.
  std::vector<std::string> Unsupported() const;
  absl::Status Report() const;
  Refusals refusals() const { return {Unsupported(), {nodes_.begin(), nodes_.end()}}; }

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
