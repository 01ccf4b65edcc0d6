#include "compiler/passes/fusion/fuse.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/passes/test_support.h"
#include "support/testing.h"

namespace hone::passes {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Each call's description, without the shapes.
std::vector<std::string> Kernels(std::string_view parameters, std::string_view body) {
  SCOPED_TRACE(body);
  std::vector<std::string> kernels;
  for (const WorkloadCall& call : CompileAndCheck(ParseWithWeights(parameters, body)).calls) {
    std::string text = call.description.substr(0, call.description.find(" ->"));
    for (size_t open = text.find('('); open != std::string::npos; open = text.find('(')) {
      text.erase(open, text.find(')') - open + 1);
    }
    kernels.push_back(text);
  }
  return kernels;
}

std::vector<std::string> Keys(const Function& function) {
  const KernelGraph graph = CompileAndCheck(function);
  std::vector<std::string> keys;
  for (const WorkloadCall& call : graph.calls) {
    keys.push_back(WorkloadKey(graph.workloads[call.workload]));
  }
  return keys;
}

TEST(FuseTest, AnEpilogueMayBeADiamondAndPassASplit) {
  EXPECT_THAT(Kernels("%x: <6, 3>, %w: <4, 3>",
                      R"(%d = reshape(nn.dense(%x, %w), newshape=[2, 3, 4]);
                         multiply(%d, add(erf(divide(%d, 1.41f)), 1f)))"),
              ElementsAre("nn.matmul add reshape multiply erf add multiply"));
}

TEST(FuseTest, AnEpilogueEndsAtAValueThatEscapes) {
  EXPECT_THAT(Kernels("%x: <2, 3>, %w: <4, 3>",
                      "%d = tanh(nn.dense(%x, %w)); add(exp(%d), nn.softmax(%d))"),
              ElementsAre("nn.matmul add tanh", "exp nn.softmax add"));
}

TEST(FuseTest, AResidualJoinsTheLaterProducer) {
  EXPECT_THAT(Kernels("%x: <1, 2, 5, 5>, %w1: <3, 2, 1, 1>, %w2: <3, 2, 3, 3>",
                      R"(%a = tanh(nn.conv2d(%x, %w1));
                         nn.relu(add(%a, nn.conv2d(%x, %w2, padding=[1, 1]))))"),
              ElementsAre("nn.conv2d add tanh", "nn.conv2d add add nn.relu"));
}

TEST(FuseTest, InvertedBottleneckWithSqueezeAndExcite) {
  EXPECT_THAT(Kernels("%x: <1, 2, 5, 5>, %w1: <6, 2, 1, 1>, %w2: <6, 1, 3, 3>, %w3: <6, 6, 1, 1>, "
                      "%w4: <2, 6, 1, 1>",
                      R"(%a = nn.relu(nn.conv2d(%x, %w1));
                 %b = nn.relu(nn.conv2d(%a, %w2, groups=6, padding=[1, 1]));
                 %s = sigmoid(nn.conv2d(nn.global_avg_pool2d(%b), %w3));
                 add(nn.conv2d(multiply(%s, %b), %w4), %x))"),
              ElementsAre("nn.conv2d add nn.relu nn.conv2d add nn.relu", "mean",
                          "nn.conv2d add sigmoid", "multiply nn.conv2d add add"));
}

TEST(FuseTest, AConvolutionJoinsItsPoolButNotAnotherConvolution) {
  EXPECT_THAT(Kernels("%x: <1, 2, 7, 7>, %w: <2, 2, 3, 3>",
                      "nn.max_pool2d(nn.relu(nn.conv2d(nn.conv2d(%x, %w), %w)), pool_size=[2, 2])"),
              ElementsAre("nn.conv2d add", "nn.conv2d add nn.relu nn.max_pool2d"));
}

constexpr std::string_view kEncoderParameters =
    "%x: <2, 5, 6>, %m: <2, 5>, %wq: <6, 6>, %wk: <6, 6>, %wv: <6, 6>, %wo: <6, 6>, %wb: <6>";

std::string Encoder(int layers) {
  std::string text = R"(%mask = multiply(subtract(1f, reshape(%m, newshape=[2, 1, 1, 5])), -3f);
                        %h0 = %x;)";
  for (int layer = 0; layer < layers; ++layer) {
    const std::string input = absl::StrCat("%h", layer);
    const auto heads = [&](std::string_view weights, std::string_view axes) {
      return absl::StrCat("transpose(reshape(add(nn.matmul(", input, ", ", weights,
                          "), %wb), newshape=[2, 5, 2, 3]), axes=", axes, ")");
    };
    const std::string weights = absl::StrCat("%s", layer);
    absl::StrAppend(&text, weights, " = nn.softmax(add(nn.matmul(multiply(",
                    heads("%wq", "[0, 2, 1, 3]"), ", 0.7f), multiply(",
                    heads("%wk", "[0, 2, 3, 1]"), ", 0.7f)), %mask));");
    absl::StrAppend(&text, "%h", layer + 1, " = nn.layer_norm(add(", input,
                    ", nn.matmul(reshape(transpose(nn.matmul(where(isnan(", weights, "), 0f, ",
                    weights, "), ", heads("%wv", "[0, 2, 1, 3]"),
                    "), axes=[0, 2, 1, 3]), newshape=[2, 5, 6]), %wo)), %wb, %wb);");
  }
  return absl::StrCat(text, "%h", layers);
}

TEST(FuseTest, AttentionIsOneKernelBetweenTwoProducts) {
  const std::string attention = "nn.matmul multiply add nn.softmax isnan where nn.matmul";
  EXPECT_THAT(Kernels(kEncoderParameters, Encoder(2)),
              ElementsAre("subtract multiply", "nn.matmul add", attention, "nn.matmul add add",
                          "nn.layer_norm", "nn.matmul add", attention, "nn.matmul add add",
                          "nn.layer_norm"));
  EXPECT_EQ(CompileAndCheck(ParseWithWeights(kEncoderParameters, Encoder(3))).workloads.size(), 5);
}

TEST(FuseTest, WorkloadsDoNotDependOnWeights) {
  EXPECT_EQ(Keys(ParseWithWeights(kEncoderParameters, Encoder(1), 1)),
            Keys(ParseWithWeights(kEncoderParameters, Encoder(1), 2)));
  // An exporter may share equal initializers, and omit a bias of zeros.
  const std::string_view parameters = "%x: <2, 3>, %w: <3, 3>, %w1: <3>, %w2: <3>";
  EXPECT_EQ(
      Keys(ParseWithWeights(parameters, "add(add(tanh(nn.dense(%x, %w)), %w1), %w1)")),
      Keys(ParseWithWeights(parameters, "add(add(tanh(add(nn.dense(%x, %w), %w2)), %w1), %w2)")));
  EXPECT_EQ(Keys(ParseWithWeights("%x: <3>", "multiply(%x, 1f)")),
            Keys(ParseWithWeights("%x: <3>", "multiply(%x, 0f)")));
}

TEST(FuseTest, EmbeddingsJoinTheirNorm) {
  EXPECT_THAT(Kernels("%i: Tensor[(1, 4), int64], %w: <7, 3>, %w1: <1, 4, 3>, %w2: <3>",
                      "nn.layer_norm(add(take(%w, %i, axis=0), %w1), %w2, %w2)"),
              ElementsAre("take add nn.layer_norm"));
}

TEST(FuseTest, PatchEmbeddingLeavesNoCopy) {
  EXPECT_THAT(Kernels("%x: <1, 3, 4, 4>, %w: <5, 3, 2, 2>, %w1: <1, 4, 5>, %w2: <5>",
                      R"(%c = reshape(nn.conv2d(%x, %w, strides=[2, 2]), newshape=[1, 5, 4]);
                         nn.layer_norm(add(transpose(%c, axes=[0, 2, 1]), %w1), %w2, %w2))"),
              ElementsAre("nn.conv2d add add", "nn.layer_norm"));
}

TEST(FuseTest, ProducersWriteIntoNestedConcatenations) {
  EXPECT_THAT(Kernels("%x: <1, 2, 3, 3>, %w1: <2, 2, 1, 1>, %w2: <2, 4, 1, 1>, %w3: <2, 6, 1, 1>",
                      R"(%a = nn.conv2d(%x, %w1);
                         %b = nn.conv2d(%a, %w1);
                         %c = nn.conv2d(concatenate((%a, %b), axis=1), %w2);
                         nn.conv2d(concatenate((%a, %b, %c), axis=1), %w3))"),
              ElementsAre("nn.conv2d add", "nn.conv2d add", "nn.conv2d add", "nn.conv2d add"));
}

TEST(FuseTest, OtherPartsOfAConcatenationAreCopied) {
  EXPECT_THAT(Kernels("%x: <2, 3>, %e: <2, 0>, %w: <2, 1>",
                      "%y = exp(%x); concatenate((%x, %y, %e, %w, %y), axis=1)"),
              ElementsAre("exp", "copy", "copy", "copy"));
}

TEST(FuseTest, EveryOutputIsWritten) {
  EXPECT_THAT(Kernels("%x: <2, 3>, %w: <2>",
                      "%y = exp(%x); (%x, %w, (%y, %y), transpose(%y), 7, ones(shape=[2], "
                      "dtype=\"bool\"))"),
              ElementsAre("exp", "copy", "copy", "copy", "copy", "copy", "copy"));
}

TEST(FuseTest, AReshapeThatStridesCannotExpressIsCopied) {
  EXPECT_THAT(Kernels("%x: <2, 3>", "nn.softmax(reshape(transpose(%x), newshape=[6]))"),
              ElementsAre("copy", "nn.softmax"));
}

TEST(FuseTest, EmptyTensors) {
  EXPECT_THAT(Kernels("%x: <0, 3>", "exp(transpose(%x))"), IsEmpty());
  EXPECT_THAT(Kernels("%x: <0, 3>", "add(sum(%x, axis=0), 1f)"), ElementsAre("sum add"));
}

TEST(FuseTest, LongChainsAreCutIntoEqualWorkloads) {
  std::string body = "%v0 = %x;";
  for (int k = 0; k < 640; ++k) absl::StrAppend(&body, "%v", k + 1, " = negative(%v", k, ");");
  const KernelGraph graph = CompileAndCheck(ParseWithWeights("%x: <3>", body + "%v640"));
  EXPECT_EQ(graph.calls.size(), 10);
  EXPECT_EQ(graph.workloads.size(), 1);
}

TEST(FuseTest, PrintsALineForEachCall) {
  const KernelGraph graph = CompileAndCheck(ParseWithWeights(
      "%x: <2, 4>", "sum(strided_slice(%x, begin=[1], end=[3], axes=[1]), axis=1)"));
  EXPECT_EQ(ToString(graph), "out0 = workload0(in0+4)  // sum(2x2) -> 2\n");
}

TEST(FuseTest, RefusesCallsThatGiveTuples) {
  EXPECT_FALSE(Fuse(ParseWithWeights("%x: <4>", "split(%x, indices_or_sections=2)")).ok());
}

}  // namespace
}  // namespace hone::passes
