#include "compiler/driver/embedded/board.h"

#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/c/outside_programs.h"
#include "compiler/driver/embedded/board_program.h"
#include "support/files.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::driver {

struct Board::Model {
  std::string_view cpu;
  std::string_view machine;
  uint32_t memory;
  uint32_t counters;
};

namespace {

constexpr auto kBoards =
    std::to_array<Board::Model>({{"cortex-m4", "mps2-an386", 0x21000000, 0x40028014},
                                 {"cortex-m55", "mps3-an547", 0x60000000, 0x49302014}});

// With -icount shift=6, QEMU's clock moves by this much for each instruction.
constexpr double kSecondsForInstruction = 64e-9;
constexpr int64_t kMostBoardBytes = 14 << 20;

absl::StatusOr<std::string> FindBoardTool(std::string_view name, std::string_view packages) {
  if (std::optional<std::string> path = codegen::FindProgram(name)) return *std::move(path);
  return absl::FailedPreconditionError(absl::StrCat(
      "running C on a Cortex-M needs ", name, " on the PATH (Debian: apt install ", packages, ")"));
}

std::string BoardProgram(const Board::Model& board, const EmbeddedC& code,
                         std::span<const Array> inputs) {
  std::string tensors;
  std::string given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    absl::StrAppend(&tensors, "static uint8_t input", i, "[] __attribute__((aligned(8))) = {");
    for (const std::byte byte : std::span(inputs[i].data(), inputs[i].byte_size()))
      absl::StrAppend(&tensors, static_cast<int>(byte), ",");
    tensors += "0};\n";
    absl::StrAppend(&given, "input", i, ",");
  }
  std::string taken;
  std::string reports;
  for (size_t i = 0; i < code.outputs.size(); ++i) {
    absl::StrAppend(&tensors, "static uint64_t output", i, "[", code.outputs[i].byte_size() / 8 + 1,
                    "];\n");
    absl::StrAppend(&taken, "output", i, ",");
    absl::StrAppend(&reports, "  report(kTensor, output", i, ", ", code.outputs[i].byte_size(),
                    ");\n");
  }
  absl::StrAppend(&tensors, "static struct tvmgen_default_inputs inputs = {", given,
                  "};\nstatic struct tvmgen_default_outputs outputs = {", taken, "};\n");
  return absl::Substitute(kBoardProgram, board.counters, tensors, reports);
}

std::array<uint32_t, 2> TwoWords(std::string_view bytes) {
  std::array<uint32_t, 2> words = {};
  bytes.copy(reinterpret_cast<char*>(words.data()), sizeof words);
  return words;
}

// The ticks wrap, and the hundredths of a second show how often.
int64_t InstructionsIn(std::string_view time, double ticks_for_each) {
  const auto [hundredths, ticks] = TwoWords(time);
  const double wraps =
      std::round((hundredths / (100 * kSecondsForInstruction) * ticks_for_each - ticks) / 0x1p32);
  return std::llround((wraps * 0x1p32 + ticks) / ticks_for_each);
}

absl::StatusOr<BoardRun> ReadBoardReport(const EmbeddedC& code, std::string_view report) {
  BoardRun run;
  double ticks_for_each = 1;
  constexpr size_t kHeadBytes = 8;
  while (report.size() >= kHeadBytes) {
    const auto [number, length] = TwoWords(report);
    const auto kind = static_cast<BoardEntry>(number);
    const std::string_view bytes = report.substr(kHeadBytes, length);
    report.remove_prefix(kHeadBytes + bytes.size());
    if (kind == BoardEntry::kFailure) return InvalidError(bytes, " is out of range");
    if (kind == BoardEntry::kPace) {
      ticks_for_each = TwoWords(bytes)[0] / kInstructionsInPace;
    } else if (kind == BoardEntry::kTime) {
      run.instructions +=
          run.steps.emplace_back(InstructionsIn(bytes, ticks_for_each)).instructions;
    } else if (kind == BoardEntry::kTensor && !run.steps.empty()) {
      run.steps.back().outputs.emplace_back(bytes);
    } else {
      run.flash_bytes = TwoWords(bytes)[0];
      run.ram_bytes = TwoWords(bytes)[1];
    }
  }
  if (run.steps.empty() || run.steps.back().outputs.size() != code.outputs.size() ||
      run.flash_bytes == 0)
    return BugError("the board's report is cut short");
  for (size_t i = 0; const std::string& bytes : run.steps.back().outputs) {
    Array& array = run.outputs.emplace_back(code.outputs[i].type, code.outputs[i].shape);
    bytes.copy(reinterpret_cast<char*>(array.mutable_data()), array.byte_size());
    ++i;
  }
  run.steps.pop_back();
  return run;
}

}  // namespace

absl::StatusOr<Board> Board::For(const Target& target) {
  const auto* model = std::ranges::find_if(
      kBoards, [&](const Model& board) { return target.cpu == absl::StrCat("c:", board.cpu); });
  if (model == kBoards.end())
    return UnsupportedError(
        "C is run and tuned on an emulated board, so name its processor: --target \"c "
        "-mcpu=cortex-m4\" or \"c -mcpu=cortex-m55\"");
  HONE_ASSIGN_OR_RETURN(
      std::string compiler,
      FindBoardTool("arm-none-eabi-gcc", "gcc-arm-none-eabi libnewlib-arm-none-eabi"));
  HONE_ASSIGN_OR_RETURN(std::string emulator, FindBoardTool("qemu-system-arm", "qemu-system-arm"));
  return Board(*model, std::move(compiler), std::move(emulator));
}

absl::StatusOr<BoardRun> Board::Run(const EmbeddedC& code, std::span<const Array> inputs) const {
  int64_t bytes = code.weight_bytes + code.workspace_bytes;
  for (const auto* tensors : {&code.inputs, &code.outputs}) {
    for (const codegen::ModelTensor& tensor : *tensors) bytes += tensor.byte_size();
  }
  if (bytes > kMostBoardBytes)
    return UnsupportedError("its weights and tensors take ", bytes,
                            " bytes, and the emulated board has room for ", kMostBoardBytes);
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder work, TemporaryFolder::Create());
  const std::string& folder = work.path();
  for (const auto& [name, text] : {std::pair("/model.h", code.header),
                                   {"/model.c", code.header + code.model},
                                   {"/kernels.c", code.kernels},
                                   {"/program.c", BoardProgram(*model_, code, inputs)},
                                   {"/board.ld", absl::Substitute(kBoardLayout, model_->memory)}})
    HONE_RETURN_IF_ERROR(WriteFile(folder + name, text));
  const auto compile = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {compiler_, absl::StrCat("-mcpu=", model_->cpu), "-mthumb",
                                 "-mfloat-abi=hard", "-O2", "-pipe"});
    return codegen::RunProgram(folder, words).status();
  };
  HONE_RETURN_IF_ERROR(compile({"-c", folder + "/program.c", "-o", folder + "/program.o"}));
  HONE_RETURN_IF_ERROR(compile({"-nostartfiles", "--specs=nano.specs", "-T", folder + "/board.ld",
                                folder + "/program.o", folder + "/model.c", folder + "/kernels.c",
                                "-lm", "-o", folder + "/model.elf"}));
  HONE_ASSIGN_OR_RETURN(
      const std::string report,
      codegen::RunProgram(
          folder, {emulator_, "-machine", std::string(model_->machine), "-nodefaults", "-display",
                   "none", "-nic", "none", "-semihosting", "-icount", "shift=6,sleep=off",
                   "-kernel", folder + "/model.elf"}));
  return ReadBoardReport(code, report);
}

}  // namespace hone::driver
