// libFuzzer's entry points. --reader=NAME chooses what to fuzz; libFuzzer skips such flags.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <span>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/strip.h"
#include "rpc/worker/worker_main.h"
#include "tests/fuzz/readers/readers.h"

namespace {
using Reader = void (*)(std::string_view);
Reader reader = nullptr;
}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::map<std::string_view, Reader> readers = {
      {"onnx", hone::FuzzOnnx},   {"pytorch", hone::FuzzPyTorch}, {"tflite", hone::FuzzTflite},
      {"relay", hone::FuzzRelay}, {"arrays", hone::FuzzArrays},   {"records", hone::FuzzRecords},
      {"trace", hone::FuzzTrace}, {"agent", hone::FuzzAgent}};
  for (std::string_view argument : std::span(*arguments, *count)) {
    if (argument == hone::rpc::kWorkerArgument) std::exit(hone::rpc::RunWorker());
    if (absl::ConsumePrefix(&argument, "--reader=") && readers.contains(argument))
      reader = readers.at(argument);
  }
  QCHECK(reader != nullptr) << "give --reader=onnx|pytorch|tflite|relay|arrays|records|trace|agent";
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  reader({reinterpret_cast<const char*>(data), size});
  return 0;
}
