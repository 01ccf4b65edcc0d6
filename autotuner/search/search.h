// Chooses which of a workload's schedules to measure next.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/cost_model.h"
#include "autotuner/search/option_ledger.h"
#include "autotuner/search/search_space.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"

namespace hone::autotuner {

struct Candidate {
  schedule::Trace trace;
  loop::Cost cost;
};

struct ProposalRequest {
  int count = 1;
  bool finishing = false;                    // Little of the budget is left.
  std::span<const schedule::Choices> hints;  // What is best for the network's other workloads.
};

class Search {
 public:
  virtual ~Search() = default;

  // `time` is relative to the first guess, and absent for a failure. An incumbent must be observed
  // before the first proposal.
  virtual void Observe(const schedule::Trace& trace, std::optional<double> time,
                       bool is_incumbent) = 0;

  // A start far from the first guess, such as another algorithm. It is proposed before all else.
  virtual void AddRival(Candidate rival) = 0;

  // Up to `request.count` schedules whose steps differ from one another and from all that were
  // observed, the most promising first. None if it finds the space exhausted.
  virtual absl::StatusOr<std::vector<Candidate>> Propose(const ProposalRequest& request) = 0;
};

// Mutates the best schedules and lets `model` rank the results. When that stalls, and when
// finishing, it does coordinate descent. With a ledger, it also scouts options that the model
// shuns. Borrows all three.
std::unique_ptr<Search> MakeGuidedSearch(const SearchSpace& space, CostModel& model, uint64_t seed,
                                         OptionLedger* ledger = nullptr);

}  // namespace hone::autotuner
