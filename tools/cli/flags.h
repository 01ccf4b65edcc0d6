// The flags that several commands share, and how values are read.
#pragma once

#include <CLI/CLI.hpp>
#include <concepts>
#include <functional>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "api/options.h"
#include "support/status.h"

namespace hone::cli {

// Reads a flag's text. Its failure is reported under the flag's name.
using FlagReader = std::function<absl::Status(const std::string&)>;

// An empty value, as from an unset shell variable, must not pass for an absent flag.
FlagReader Text(std::string& target);

// Always decimal: CLI11 would read 010 as eight.
template <std::integral Integer, typename Target>
FlagReader Number(Target& target, Integer low, Integer high = std::numeric_limits<Integer>::max()) {
  return [&target, low, high](const std::string& text) {
    Integer value = 0;
    if (!absl::SimpleAtoi(text, &value) || value < low || value > high) {
      return InvalidError("'", text, "' is not a whole number from ", low, " to ", high);
    }
    target = value;
    return absl::OkStatus();
  };
}

CLI::Option* AddFlagWithValue(CLI::App& app, const std::string& names, const std::string& value,
                              const std::string& help, FlagReader read);

inline constexpr std::string_view kModelHelp = "An ONNX file, Relay text or zoo:NAME";
void AddModel(CLI::App& app, api::CommonOptions& options, const std::string& help);

void AddDatabaseFlag(CLI::App& app, api::CommonOptions& options);
void AddJsonFlag(CLI::App& app);
void AddDeviceFlags(CLI::App& app, api::CommonOptions& options);
// --target, and the devices that may stand for it.
void AddTargetFlag(CLI::App& app, api::CommonOptions& options);
// Those that give a model its shapes and weights.
void AddSourceFlags(CLI::App& app, api::CommonOptions& options);
// Those that decide a model's workloads and its target.
void AddModelFlags(CLI::App& app, api::CommonOptions& options);
// All of the above.
void AddCommonFlags(CLI::App& app, api::CommonOptions& options);

}  // namespace hone::cli
