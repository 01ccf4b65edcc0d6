#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "autotuner/database/archive.h"
#include "autotuner/database/frozen.h"
#include "autotuner/database/json_lines.h"
#include "autotuner/database/schema.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/frontend/arrays/parameter_files.h"
#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/data_locations.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/frontend/tflite/import.h"
#include "compiler/frontend/torch/import.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/text/printer.h"
#include "compiler/ops/ops.h"
#include "support/descriptor.h"
#include "tests/fuzz/readers/readers.h"

namespace hone {
namespace {

// A file would be mapped, and ASan does not see a read past the end of a mapping's bytes.
Descriptor PipeOf(std::string_view bytes) {
  std::array<int, 2> ends = {};
  CHECK_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const Descriptor writer(ends[1]);
  const int capacity = fcntl(writer.number(), F_GETPIPE_SZ);
  CHECK(writer.Write(bytes.substr(0, capacity)));
  return Descriptor(ends[0]);
}

absl::StatusOr<Module> ParseRelay(std::string_view text) {
  return ParseModule(text, ops::CheckCall, {.must_run = false, .dialect = &frontend::TvmDialect()});
}

// What hone has accepted, it must be able to save and read again.
void CheckReadsBack(const Module& module) {
  const std::string text = PrintModule(module);
  CHECK_OK(ParseRelay(text).status()) << text.substr(0, 4000);
}

}  // namespace

void FuzzOnnx(std::string_view bytes) {
  frontend::DetectModelFormat(bytes).IgnoreError();
  frontend::ExternalDataLocations(bytes);
  const absl::StatusOr<frontend::OnnxModel> model =
      frontend::DecodeOnnx(bytes, "no-such-folder/model.onnx");
  if (model.ok()) frontend::ImportOnnx(*model, {}).IgnoreError();
}

void FuzzPyTorch(std::string_view bytes) {
  const absl::StatusOr<frontend::torch::Program> program =
      bytes.starts_with('{') ? frontend::torch::DecodeProgram(bytes)
                             : frontend::torch::ReadProgram({bytes, nullptr});
  if (program.ok()) frontend::torch::ImportProgram(*program, {}).IgnoreError();
}

void FuzzTflite(std::string_view bytes) {
  const absl::StatusOr<frontend::tflite::Model> model =
      frontend::tflite::DecodeModel({bytes, nullptr});
  if (model.ok()) frontend::tflite::ImportModel(*model, {}).IgnoreError();
}

void FuzzRelay(std::string_view text) {
  if (const absl::StatusOr<Module> module = ParseRelay(text); module.ok()) CheckReadsBack(*module);
}

void FuzzArrays(std::string_view bytes) {
  const absl::StatusOr<std::vector<frontend::NamedArray>> arrays =
      frontend::ReadParameters(PipeOf(bytes).Path());
  if (!arrays.ok()) return;
  for (const auto& [name, array] : *arrays) {
    if (array.size() != 0) array.GetFloat(array.size() - 1);
  }
}

void FuzzRecords(std::string_view text) {
  autotuner::ReadFrozenFile(PipeOf(text).Path()).IgnoreError();
  autotuner::SqlConnection sql = *autotuner::ConnectToMemory("fuzzed");
  const auto import = [&] {
    return MergeItems(sql, [&](autotuner::ItemSink sink) {
      return autotuner::ReadJsonLines(PipeOf(text).Path(), sink);
    });
  };
  if (!import().ok()) return;
  const absl::StatusOr<autotuner::MergeCounts> again = import();
  CHECK_OK(again.status());
  CHECK_EQ(again->added, 0);
  CHECK_OK(
      autotuner::ReadItems(sql, [](const autotuner::ArchiveItem&) { return absl::OkStatus(); }));
}

}  // namespace hone
