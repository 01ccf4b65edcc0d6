// The loss of a classifier.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

struct LossSettings {
  std::optional<Term> weights;  // Of the classes.
  std::optional<int64_t> ignored;
  std::string reduction;  // "none", "sum" or "mean".
};

// `logarithms` is [batch, classes, rest...], and `labels` [batch, rest...].
Term LikelihoodLoss(const Term& logarithms, const Term& labels, const LossSettings& settings);

}  // namespace hone::frontend
