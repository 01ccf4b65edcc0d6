// A small model, for the tests of the linker and the runtime.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "support/files.h"
#include "support/status.h"
#include "support/testing.h"

namespace hone::codegen {

inline constexpr int64_t kTestRows = 7;
inline constexpr int64_t kTestColumns = 5;
inline constexpr int64_t kTestBytes = kTestRows * kTestColumns * sizeof(float);

inline std::string TestObject() {
  const absl::StatusOr<FileContents> file =
      ReadFile("compiler/codegen/_objs/link_test_kernels/test_kernels.pic.o");
  EXPECT_OK(file);
  return file.ok() ? std::string(file->bytes) : "";
}

// first, first + step, first + 2 * step and so on.
inline std::vector<float> Ramp(float first, float step = 1) {
  std::vector<float> values(kTestRows * kTestColumns);
  for (size_t i = 0; i < values.size(); ++i) values[i] = first + step * static_cast<float>(i);
  return values;
}

inline host::KernelCall TestCall(const std::vector<std::string>& functions) {
  host::KernelCall call = {.scratch_bytes = kTestColumns * sizeof(float),
                           .symbols = {kTestColumns}};
  for (const std::string& function : functions) call.phases.push_back({function, kTestRows});
  return call;
}

// y = 2 * (x + w) + x, where every element of w is `weight`, stored at `weight_offset`.
inline ModelImage TestImage(float weight = 10, int64_t weight_offset = 64) {
  using enum ModelArgument::Region;
  return {
      .target = {.cpu = "x86-64", .features = {"sse", "sse2"}, .threads = 3},
      .inputs = {{"x", DType::kFloat32, {kTestRows, kTestColumns}}},
      .outputs = {{"y", DType::kFloat32, {kTestRows, kTestColumns}}},
      .objects = {TestObject()},
      .steps =
          {{"first",
            "add, double",
            70,
            280,
            TestCall({"Add", "Double"}),
            {{kInput}, {kWeights, 0, weight_offset}, {kArena, 0, 128}}},
           {"second", "add", 35, 420, TestCall({"Add"}), {{kArena, 0, 128}, {kInput}, {kOutput}}}},
      .arena_bytes = 128 + kTestBytes,
      .weight_bytes = weight_offset + kTestBytes + 100,
      .write_weights =
          [=](const WeightSink& sink) {
            const std::vector<float> values = Ramp(weight, 0);
            return sink(weight_offset, {reinterpret_cast<const char*>(values.data()), kTestBytes});
          },
  };
}

// Returns the path.
inline absl::StatusOr<std::string> WriteTestModel(const ModelImage& image,
                                                  const std::string& name = "model.so") {
  std::string path = testing::TempDir() + name;
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(WriteModel(image, file));
  HONE_RETURN_IF_ERROR(file.Commit());
  return path;
}

}  // namespace hone::codegen
