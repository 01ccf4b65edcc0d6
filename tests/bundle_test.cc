// Two bundles and a library in one program, all from the Bazel rule. The library is the reference.
#include <array>
#include <cstddef>
#include <thread>
#include <vector>

#include "runtime/hone.h"
#include "support/testing.h"
#include "tests/cnn.h"
#include "tests/dense.h"

namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::Pointwise;

std::vector<float> Waves(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * 7 % 23) / 11 - 1;
  return values;
}

std::vector<float> LibrarysScores(std::vector<float> image) {
  HoneModel* model = nullptr;
  HoneContext* context = nullptr;
  std::vector<float> scores(hone_output_info(0)->bytes / sizeof(float));
  HoneTensor input = hone_input_info(0)->tensor;
  HoneTensor output = hone_output_info(0)->tensor;
  input.data = image.data();
  output.data = scores.data();
  EXPECT_FALSE(hone_model_load(&model, nullptr) ||
               hone_context_create(model, nullptr, &context, nullptr) ||
               hone_set_input(context, "image", &input, nullptr) ||
               hone_set_output(context, hone_output_info(0)->name, &output, nullptr) ||
               hone_run(context, nullptr));
  hone_context_release(context);
  hone_model_release(model);
  return scores;
}

void Launch(void* launches, int threads, void (*work)(void*, int), void* job) {
  ++*static_cast<int*>(launches);
  std::vector<std::jthread> workers;
  for (int i = 0; i < threads; ++i) workers.emplace_back(work, job, i);
}

TEST(BundleTest, AgreesWithTheLibraryAndKeepsToItsWorkspace) {
  constexpr size_t kMargin = 4099;  // The workspace is not aligned either.
  constexpr char kDirt = -1;
  const std::vector<float> image = Waves(CNN_IMAGE_ELEMENTS);
  std::vector<float> scores(CNN_OUTPUT0_ELEMENTS);
  std::vector<float> features(CNN_OUTPUT1_ELEMENTS);
  const cnn_inputs inputs = {image.data()};
  const cnn_outputs outputs = {scores.data(), features.data()};
  std::vector<char> memory(kMargin + CNN_WORKSPACE_BYTES(1) + kMargin, kDirt);
  ASSERT_EQ(cnn_run(&inputs, &outputs, memory.data() + kMargin), HONE_OK);
  EXPECT_THAT(scores, Pointwise(FloatNear(1e-4), LibrarysScores(image)));
  EXPECT_THAT(std::vector(memory.begin(), memory.begin() + kMargin), Each(kDirt));
  EXPECT_THAT(std::vector(memory.end() - kMargin, memory.end()), Each(kDirt));

  const cnn_inputs missing = {};
  EXPECT_EQ(cnn_run(&missing, &outputs, memory.data()), HONE_INVALID_ARGUMENT);
  EXPECT_EQ(cnn_run(&inputs, &outputs, nullptr), HONE_INVALID_ARGUMENT);
}

TEST(BundleTest, TheCallersThreadsGiveTheSameResult) {
  const std::vector<float> x = Waves(DENSE_X_ELEMENTS);
  const dense_inputs inputs = {x.data()};
  std::vector<char> workspace(DENSE_WORKSPACE_BYTES(3));
  std::vector<float> alone(DENSE_OUTPUT_ELEMENTS, -1);
  std::vector<float> shared(DENSE_OUTPUT_ELEMENTS, -2);
  const std::array<dense_outputs, 2> outputs = {{{alone.data()}, {shared.data()}}};
  int launches = 0;
  ASSERT_EQ(dense_run(&inputs, &outputs[0], workspace.data()), HONE_OK);
  ASSERT_EQ(dense_run_parallel(&inputs, &outputs[1], workspace.data(), 3, Launch, &launches),
            HONE_OK);
  EXPECT_GT(launches, 0);
  EXPECT_EQ(shared, alone);
}

}  // namespace
