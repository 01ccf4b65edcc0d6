#include "tools/cli/flags.h"

#include <utility>

#include "compiler/codegen/gpu/gpu_target.h"

namespace hone::cli {

CLI::Option* AddFlagWithValue(CLI::App& app, const std::string& names, const std::string& value,
                              const std::string& help, FlagReader read) {
  return app.add_option(names, CLI::callback_t(), help)
      ->type_name(value)
      ->check([read = std::move(read)](const std::string& text) {
        return std::string(read(text).message());
      });
}

FlagReader Text(std::string& target) {
  return [&target](const std::string& text) {
    target = text;
    return text.empty() ? InvalidError("the value is empty") : absl::OkStatus();
  };
}

void AddModel(CLI::App& app, api::CommonOptions& options, const std::string& help) {
  AddFlagWithValue(app, "MODEL", "", help, Text(options.model))->required();
}

void AddDatabaseFlag(CLI::App& app, api::CommonOptions& options) {
  AddFlagWithValue(app, "--db,--tuning-records", "FILE",
                   "Tuning records (default: ~/.cache/hone/records.db)", Text(options.database));
}

void AddDeviceFlags(CLI::App& app, api::CommonOptions& options) {
  AddFlagWithValue(
      app, "--device", "URL", "grpc://HOST:PORT, or a file of them; may be repeated",
      [&options](const std::string& text) { return Text(options.devices.emplace_back())(text); })
      ->take_all();
  AddFlagWithValue(app, "--credentials", "FOLDER", "For the devices (default: $HONE_CREDENTIALS)",
                   Text(options.credentials));
}

void AddTargetFlag(CLI::App& app, api::CommonOptions& options) {
  AddFlagWithValue(
      app, "--target", "NAME",
      "x86-64-v3, aarch64, an LLVM CPU name, cuda, cuda:sm_80, opencl, c or verilog (default: the "
      "CPU)",
      [&options, takes_several = app.get_name() == "compile"](const std::string& text) {
        if (options.target.empty()) return Text(options.target)(text);
        if (takes_several) return Text(options.more_targets.emplace_back())(text);
        return InvalidError("only 'hone compile' takes several; tune each by itself first");
      })
      ->take_all();
  AddFlagWithValue(app, "--precision", "TYPE",
                   "round products' operands: bf16 on a CPU, tf32 on CUDA, float16 on Arm or CUDA",
                   [&options](const std::string& text) {
                     const std::optional<Precision> precision = codegen::ParsePrecision(text);
                     options.precision = precision.value_or(Precision::kFloat32);
                     return precision ? absl::OkStatus()
                                      : InvalidError("expected float32, bf16, tf32 or float16");
                   });
  AddDeviceFlags(app, options);
}

void AddModelFlags(CLI::App& app, api::CommonOptions& options) {
  constexpr int kMaxThreads = 1024;
  AddTargetFlag(app, options);
  AddFlagWithValue(
      app, "--budget", "LIMITS", "For --target verilog (default: dsp=220,bram=140,lut=50000)",
      [&options](const std::string& text) {
        return NamesVerilog(options.target) ? Text(options.budget)(text)
                                            : InvalidError("it needs --target verilog");
      });
  AddFlagWithValue(app, "--threads", "N", "Threads that the model runs on (default: every core)",
                   Number(options.threads, 1, kMaxThreads));
  AddSourceFlags(app, options);
  AddFlagWithValue(
      app, "--state", "OUTPUT=INPUT", "Keep an output as the next run's input; may be repeated",
      [&options](const std::string& text) { return Text(options.state.emplace_back())(text); })
      ->take_all();
  AddFlagWithValue(app, "--typical-shapes", "SHAPES",
                   "Sizes to schedule for, while they stay open; may be repeated",
                   [&options](const std::string& text) -> absl::Status {
                     HONE_ASSIGN_OR_RETURN(options.typical_shapes.emplace_back(),
                                           frontend::ParseInputShapes(text));
                     return absl::OkStatus();
                   })
      ->take_all();
}

void AddSourceFlags(CLI::App& app, api::CommonOptions& options) {
  AddFlagWithValue(app, "--input-shapes", "SHAPES",
                   R"(Sizes for open dimensions, as in "x:[1,3,224,224] y:[1,8]")",
                   [&options](const std::string& text) -> absl::Status {
                     HONE_ASSIGN_OR_RETURN(options.input_shapes, frontend::ParseInputShapes(text));
                     return absl::OkStatus();
                   });
  AddFlagWithValue(app, "--entry", "NAME", "The function of Relay text to take for @main",
                   Text(options.entry))
      ->excludes("--input-shapes");
  AddFlagWithValue(app, "--params", "FILE",
                   "Weights for the parameters, by name: .npz, .params or .safetensors",
                   Text(options.params));
  app.add_flag("--random-params", options.random_params,
               "Give seeded weights to every parameter that no other flag names");
}

void AddJsonFlag(CLI::App& app) { app.add_flag("--json", "Print the result as one JSON object"); }

void AddCommonFlags(CLI::App& app, api::CommonOptions& options) {
  AddDatabaseFlag(app, options);
  AddModelFlags(app, options);
  AddJsonFlag(app);
}

}  // namespace hone::cli
