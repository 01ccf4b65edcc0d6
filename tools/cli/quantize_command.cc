#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "api/quantize_weights.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

absl::Status ExecuteForWeights(const api::QuantizeOptions& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const quantize::NarrowedLayers result, api::QuantizeWeights(command));
  Json json = {{"model", command.model},
               {"output", command.output},
               {"quantized_layers", result.layers.size()},
               {"float_layers", result.float_layers},
               {"layers", Json::array()}};
  std::string text = "    error  layer\n";
  for (const auto& [name, error] : result.layers) {
    json["layers"].push_back({{"name", name}, {"error", error}});
    absl::StrAppendFormat(&text, "%8.2f%%  %s\n", 100 * error, name);
  }
  absl::StrAppendFormat(&text, "Wrote %s: the weights of %s in int%d\n", command.output,
                        FormatCount(std::ssize(result.layers), "layer"), command.weight_bits);
  return PrintResult(form, {json, text});
}

}  // namespace

absl::Status Execute(const api::QuantizeOptions& command, Form form) {
  if (command.weight_bits != 0) return ExecuteForWeights(command, form);
  HONE_ASSIGN_OR_RETURN(const api::QuantizeResult result, api::Quantize(command));
  Json json = {{"model", command.model},
               {"output", command.output},
               {"samples", result.samples},
               {"quantized_layers", result.quantized_layers},
               {"float_layers", result.float_layers},
               {"outputs", Json::array()},
               {"layers", Json::array()}};
  std::string text = result.errors.layers.empty() ? "" : "    error  accumulated  layer\n";
  for (const auto& [name, own, accumulated] : result.errors.layers) {
    json["layers"].push_back({{"name", name}, {"error", own}, {"accumulated_error", accumulated}});
    absl::StrAppendFormat(&text, "%8.2f%% %11.2f%%  %s\n", 100 * own, 100 * accumulated, name);
  }
  for (const auto& [name, error] : result.errors.outputs) {
    json["outputs"].push_back({{"name", name}, {"error", error}});
    absl::StrAppendFormat(&text, "The output '%s' differs from float32 by %.2f%%\n", name,
                          100 * error);
  }
  absl::StrAppendFormat(&text, "Wrote %s: %d of %s in int8, calibrated on %s\n",
                        command.output.empty() ? command.saved_profile : command.output,
                        result.quantized_layers, FormatCount(result.layers, "layer"),
                        FormatCount(result.samples, "sample"));
  return PrintResult(form, {json, text});
}

}  // namespace hone::cli
