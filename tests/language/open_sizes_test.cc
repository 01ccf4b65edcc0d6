// One library for every size. The reference is mostly the same text, read with its sizes fixed.
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/text/printer.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/ops.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

// "<2, ?>" is a tensor of floats, and "[|2|]" one of integers.
std::string Text(std::string_view parameters, std::string_view body) {
  return absl::StrReplaceAll(
      absl::StrCat("def @main(", parameters, ") {\n", body, "\n}"),
      {{"[|", "Tensor[("}, {"|]", "), int64]"}, {": <", ": Tensor[("}, {">,", "), float32],"}});
}

Array Floats(const Shape& shape, uint64_t seed = 1) {
  Random random(seed);
  return RandomArray(DType::kFloat32, shape, random);
}

Array Integers(const Ints& values) {
  return Array::FromInts(DType::kInt64, {std::ssize(values)}, values);
}

// Also what it prints must read back, so that is what gets compiled.
absl::StatusOr<Module> Reprinted(const std::string& text) {
  HONE_ASSIGN_OR_RETURN(const Module module, ParseRelay(text));
  return ParseRelay(PrintModule(module));
}

// A point of each workload's space, or the rules' own guess if that does not lower.
class SampledSchedules final : public driver::ScheduleSource {
 public:
  explicit SampledSchedules(uint64_t seed) : seed_(seed) {}

  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override {
    Random random(seed_);
    HONE_ASSIGN_OR_RETURN(const schedule::Trace trace,
                          schedule::DeriveSchedule(workload, target, {}, &random));
    return driver::ChosenSchedule{
        schedule::Lower(workload, trace).ok() ? trace : schedule::QuickSchedule(workload, target)};
  }

 private:
  uint64_t seed_;
};

// Each of `runs` has the shapes of the first inputs. The others keep their declared ones.
void ExpectAsIfFixed(std::string_view parameters, std::string_view body,
                     const std::vector<std::vector<Shape>>& runs,
                     const driver::ScheduleSource& schedules = driver::EstimatedSchedules()) {
  SCOPED_TRACE(body);
  const std::string text = Text(parameters, body);
  ASSERT_OK_AND_ASSIGN(const Module module, Reprinted(text));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module, schedules));
  for (const std::vector<Shape>& shapes : runs) {
    ParseOptions options = {.dialect = &frontend::TvmDialect()};
    for (size_t k = 0; k < shapes.size(); ++k)
      options.input_shapes[model.description().inputs[k].name] = shapes[k];
    ASSERT_OK_AND_ASSIGN(const Module fixed, ParseModule(text, ops::CheckCall, options));
    SCOPED_TRACE(ToString(fixed.main()[0].type));
    Random random(3);
    const Arrays inputs = RandomInputs(fixed, random);
    ASSERT_OK_AND_ASSIGN(const Arrays expected, interpreter::Interpret(fixed, inputs));
    EXPECT_EQ(DescribeMismatches(RunModel(model, module, inputs), expected), "");
    EXPECT_EQ(DescribeMismatches(interpreter::Interpret(module, inputs), expected), "");
  }
}

TEST(OpenSizesTest, Attention) {
  ExpectAsIfFixed(
      R"(%x: <?, ?, 16>, %mask: <?, ?>, %w: <48, 16>, %g: <16>, size_names=[["b", "n", ""], ["b", "n"]])",
      R"(
      let %parts = split(nn.dense(nn.layer_norm(%x, %g, %g), %w), indices_or_sections=3, axis=2);
      let %q = transpose(reshape(%parts.0, newshape=[0, 0, 2, 8]), axes=[0, 2, 1, 3]);
      let %k = transpose(reshape(%parts.1, newshape=[0, 0, 2, 8]), axes=[0, 2, 3, 1]);
      let %v = transpose(reshape(%parts.2, newshape=[0, 0, 2, -1]), axes=[0, 2, 1, 3]);
      let %p = nn.softmax(nn.matmul(%q, %k) + expand_dims(%mask, axis=1, num_newaxis=2));
      let %y = reshape_like(transpose(nn.matmul(%p, %v), axes=[0, 2, 1, 3]), %x) + %x;
      (%y, mean(%y, axis=[1]), take(%y, -1, axis=1, mode="wrap")))",
      {{{1, 1, 16}, {1, 1}}, {{2, 37, 16}, {2, 37}}, {{3, 5, 16}, {3, 5}}, {{1, 64, 16}, {1, 64}}});
}

TEST(OpenSizesTest, ATasksMemoryGrowsPastTheTypicalSizes) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    ExpectAsIfFixed("%q: <3, ?, 4>, %k: <3, ?, 4>,",
                    "nn.matmul(nn.softmax(nn.matmul(%q, transpose(%k, axes=[0, 2, 1]))), %k)",
                    {{{3, 1, 4}, {3, 1, 4}}, {{3, 9, 4}, {3, 333, 4}}, {{3, 75, 4}, {3, 31, 4}}},
                    SampledSchedules(seed));
  }
}

TEST(OpenSizesTest, Windows) {
  ExpectAsIfFixed("%x: <?, 4, ?, ?>, %w: <4, 4, 3, 3>, %t: <4, 2, 2, 2>,", R"(
      let %y = nn.relu(nn.conv2d(nn.pad(%x, 0f, pad_width=[[0, 0], [0, 0], [1, 0], [0, 1]]), %w, strides=[2, 1], padding=[1]));
      (nn.max_pool2d(%y, pool_size=[2, 2], strides=[2, 2], padding=[1], ceil_mode=True),
       nn.avg_pool2d(%x, pool_size=[3, 3], strides=[2, 3], padding=[1], ceil_mode=True),
       nn.adaptive_avg_pool2d(%x, output_size=[2, 3]), nn.global_avg_pool2d(%y),
       nn.conv2d_transpose(%y, %t, strides=[2, 2]), nn.upsampling(%y, scale_h=1.5f, scale_w=2f, method="bilinear")))",
                  {{{1, 4, 2, 3}}, {{2, 4, 9, 20}}, {{0, 4, 5, 5}}, {{1, 4, 8, 7}}});
}

TEST(OpenSizesTest, Movement) {
  ExpectAsIfFixed("%x: <?, 6>, %y: <?, 6>,", R"(
      let %both = concatenate((exp(%x), %y, %x));
      (%both, strided_slice(%both, begin=[-2, 1], end=[2147483647, 5], strides=[1, 2]),
       strided_slice(%both, begin=[1], end=[-1], strides=[2]), reverse(%both, axis=0), tile(%x, reps=[2, 1]),
       transpose(reshape(transpose(%x), newshape=[-1, 3])), zeros_like(%y), shape_of(%both), ndarray_size(%x),
       repeat(%y, repeats=2, axis=0), nn.pad(%x, 2f, pad_width=[[1, 2], [0, -1]])))",
                  {{{1, 6}, {1, 6}}, {{0, 6}, {3, 6}}, {{19, 6}, {0, 6}}, {{4, 6}, {33, 6}}});
}

TEST(OpenSizesTest, ASizeOfOneBroadcasts) {
  ExpectAsIfFixed("%x: <?, ?>, %y: <?, ?>, %z: <3, 1>,",
                  "(%x * %y + %x, sum(%y, axis=[1], keepdims=True) - %z)",
                  {{{3, 20}, {3, 20}}, {{1, 20}, {3, 1}}, {{5, 1}, {1, 17}}, {{0, 1}, {1, 0}}});
}

TEST(OpenSizesTest, Scans) {
  ExpectAsIfFixed("%x: <?, ?>,",
                  R"((cumsum(%x, axis=1), topk(%x, k=2), argmax(%x, axis=[1]), sin(%x),
      scatter_add(%x, cast(%x > 0f, dtype="int32"), %x, axis=1)))",
                  {{{1, 2}}, {{3, 21}}, {{2, 300}}});
}

struct RunTimeCase {
  std::string_view dynamic;  // Reads %x, the integers %a and %b, and the floats %s.
  std::string_view fixed;
  Ints a;
  Ints b;
};

void ExpectAsIfConstant(const Shape& shape, const std::vector<RunTimeCase>& cases) {
  for (const auto& [dynamic, fixed, a, b] : cases) {
    SCOPED_TRACE(dynamic);
    const Arrays inputs = {Floats(shape), Integers(a), Integers(b),
                           Array::FromFloats(DType::kFloat32, {}, std::vector{1.5})};
    const std::string parameters =
        absl::StrCat("%x: ", ToString(Type::Of(inputs[0])), ", %a: [|", a.size(), "|], %b: [|",
                     b.size(), "|], %s: float32");
    ASSERT_OK_AND_ASSIGN(const Module reference, ParseRelay(Text(parameters, fixed)));
    ASSERT_OK_AND_ASSIGN(const Arrays expected, interpreter::Interpret(reference, inputs));
    ASSERT_OK_AND_ASSIGN(const Module module, Reprinted(Text(parameters, dynamic)));
    EXPECT_EQ(DescribeMismatches(interpreter::Interpret(module, inputs), expected), "");
    EXPECT_EQ(DescribeMismatches(RunCompiled(module, inputs), expected), "");
  }
}

TEST(RunTimeShapesTest, AgreeWithConstantOnes) {
  ExpectAsIfConstant(
      {2, 1, 6},
      {{R"((dyn.zeros(%a, dtype="int8"), dyn.ones(%a + %b, dtype="float32"), dyn.full(%s, %b)))",
        R"((zeros(shape=[3, 0], dtype="int8"), ones(shape=[5, 5], dtype="float32"), full(%s, shape=[2, 5])))",
        {3, 0},
        {2, 5}},
       {"(dyn.broadcast_to(%x, %a) + %x, dyn.tile(%x, %b))",
        "(broadcast_to(%x, shape=[3, 2, 4, 6]) + %x, tile(%x, reps=[3, 2]))",
        {3, 2, 4, 6},
        {3, 2}},
       {"(transpose(dyn.reshape(%x, %a)), sum(dyn.reshape(%x, %b), axis=[0]))",
        "(transpose(reshape(%x, newshape=[2, 2, 3])), sum(reshape(%x, newshape=[3, 4]), axis=[0]))",
        {0, -1, 3},
        {3, 4}},
       {"(dyn.strided_slice(%x, %a, %b, sign(%b - %a) * 2i64), dyn.strided_slice(%x, %b, %a, %a * "
        "0i64 + 1i64))",
        "(strided_slice(%x, begin=[0, 0, -1], end=[9, 1, -99], strides=[2, 2, -2]), "
        "strided_slice(%x, begin=[9, 1, -99], end=[0, 0, -1]))",
        {0, 0, -1},
        {9, 1, -99}},
       {"exp(dyn.nn.pad(%x, reshape(%a, newshape=[3, 2]), %s))",
        "exp(nn.pad(%x, %s, pad_width=[[1, 0], [0, 2], [-1, 3]]))",
        {1, 0, 0, 2, -1, 3},
        {}},
       {"(dyn.squeeze(%x, %a), dyn.expand_dims(%x, %b, num_newaxis=2), dyn.topk(%x, %b))",
        "(squeeze(%x, axis=[1]), expand_dims(%x, axis=2, num_newaxis=2), topk(%x, k=2))",
        {-2},
        {2}},
       {R"((arange(%a, %b, -2, dtype="int32"), arange(0f, 4f, %s), dyn.one_hot(%b, %s, 0f, %a, axis=-1)))",
        R"((arange(7, 2, -2, dtype="int32"), arange(0f, 4f, 1.5f), one_hot(%b, %s, 0f, depth=7, axis=-1)))",
        {7},
        {2}}});
}

TEST(RunTimeShapesTest, ScalesAndSizesOfImages) {
  ExpectAsIfConstant(
      {1, 2, 3, 4},
      {{R"((dyn.nn.upsampling(%x, %s, %s * 2f, method="bilinear", align_corners=True), dyn.image.resize2d(%x, %a, %s, method="cubic")))",
        R"((nn.upsampling(%x, scale_h=1.5f, scale_w=3f, method="bilinear", align_corners=True), image.resize2d(%x, size=[5, 2], method="cubic")))",
        {5, 2},
        {}}});
  ExpectAsIfConstant(
      {1, 2, 3, 2, 2},
      {{R"(dyn.nn.upsampling3d(%x, %s, 2f, %s + 1f, layout="NDHWC"))",
        R"(nn.upsampling3d(%x, scale_d=1.5f, scale_h=2f, scale_w=2.5f, layout="NDHWC"))",
        {},
        {}}});
}

TEST(RunTimeShapesTest, ATensorGrowsInALoop) {
  ASSERT_OK_AND_ASSIGN(const Module module, Reprinted(R"(
      def @grow(%all: Tensor[(?), int64], %n: int64) -> Tensor[(?), int64] {
        if (%n == 0i64) { %all } else { @grow(concatenate((%all, reshape(sum(%all), newshape=[1]))), %n - 1i64) }
      }
      def @main(%first: Tensor[(2), int64]) { let %y = @grow(%first, take(%first, 1)); (%y, %y, %first) })"));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  for (const Ints& all : {Ints{1, 4, 5, 10, 20, 40}, Ints{7, 0}, Ints{2, 1, 3}}) {
    const Arrays inputs = {Integers({all[0], all[1]})};
    EXPECT_EQ(DescribeMismatches(RunModel(model, module, inputs),
                                 {Integers(all), Integers(all), inputs[0]}),
              "");
  }
}

TEST(RunTimeShapesTest, AnOutputMayBeTheNextInput) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseRelay(Text("%x: [|?|]", "concatenate((%x, %x + 1i64))")));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  ASSERT_OK(RunModel(model, module, Arrays{Integers({0})}));
  const Array fed_back(DType::kInt64, model.DescribeOutput(0).shape, model.Output(0).data(),
                       nullptr);
  EXPECT_EQ(DescribeMismatches(RunModel(model, module, Arrays{fed_back}), {Integers({0, 1, 1, 2})}),
            "");
}

TEST(RunTimeShapesTest, ALargeOutputGrowsFromRunToRun) {
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseRelay(Text("%x: [|?|], %y: [|?|]", "concatenate((%y, %x))")));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  Ints expected(10'000);
  std::iota(expected.begin(), expected.end(), 0);
  Array cache = Integers(expected);
  for (int64_t step = 0; step < 12; ++step) {
    const Ints more(step * 100, step);
    expected.insert(expected.begin(), more.begin(), more.end());
    EXPECT_EQ(DescribeMismatches(RunModel(model, module, Arrays{cache, Integers(more)}),
                                 {Integers(expected)}),
              "");
    cache = Array(DType::kInt64, model.DescribeOutput(0).shape, model.Output(0).data(), nullptr);
  }
}

void ExpectRefusal(const std::string& text, const Arrays& bad, std::string_view message,
                   const Arrays& good) {
  SCOPED_TRACE(text);
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(text));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(module));
  EXPECT_THAT(RunModel(model, module, bad).status().message(), HasSubstr(message));
  EXPECT_OK(RunModel(model, module, good));
}

TEST(RunTimeShapesTest, WrongSizesAreErrorsAndTheModelStaysUsable) {
  ExpectRefusal(Text("%x: <?>, %y: <?>,", "%x + %y"), {Floats({2}), Floats({3})},
                "add: 2 must be 1 or 3", {Floats({1}), Floats({3})});
  ExpectRefusal(Text("%x: <?, ?>, %w: <4, 5>,", "nn.dense(%x, %w)"),
                {Floats({2, 6}), Floats({4, 5})}, "nn.dense: 6 must be 5",
                {Floats({2, 5}), Floats({4, 5})});
  ExpectRefusal(Text(R"(%x: <?>, %y: <?>, size_names=[["n"], ["n"]])", "%x + %y"),
                {Floats({2}), Floats({3})}, "add: 2 must be 1 or 3", {Floats({2}), Floats({1})});
  const std::string reshape = Text("%x: <6>, %s: [|2|]", "dyn.reshape(%x, %s)");
  for (const Ints& sizes : {Ints{4, -1}, Ints{-2, -3}, Ints{int64_t{1} << 62U, 4}})
    ExpectRefusal(reshape, {Floats({6}), Integers(sizes)}, "do not suit reshape",
                  {Floats({6}), Integers({-1, 2})});
  ExpectRefusal(Text("%s: [|2|]", R"(dyn.ones(%s, dtype="int8"))"),
                {Integers({int64_t{1} << 40U, int64_t{1} << 40U})}, "out of memory",
                {Integers({1, 2})});
  ExpectRefusal(Text("%x: <?>,", "let %f = fn (%y: Tensor[(4), float32]) { exp(%y) }; %f(%x)"),
                {Floats({3})}, "3 must be 4", {Floats({4})});
}

TEST(OpenSizesTest, ShapeArithmeticCostsNoKernel) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(Text("%x: <?, ?, 8>, %w: <8, 8>,", R"(
      let %shape = shape_of(%x, dtype="int64");
      let %rows = prod(strided_slice(%shape, begin=[0], end=[2]), keepdims=True);
      let %flat = dyn.reshape(%x, concatenate((%rows, full(-1i64, shape=[1]))));
      dyn.reshape(nn.relu(nn.dense(%flat, %w)), %shape) + %x)")));
  ASSERT_OK_AND_ASSIGN(const driver::Network network, driver::BuildNetwork(module));
  EXPECT_EQ(network.graph.calls.size(), 1) << ToString(network.graph);
}

TEST(OpenSizesTest, RandomChains) {
  const std::vector<std::string_view> steps = {
      "transpose(%x, axes=[1, 0, 2])",
      "transpose(%x, axes=[0, 2, 1])",
      "tanh(%x) + %x",
      "nn.softmax(%x, axis=1)",
      "%x - mean(%x, axis=[0], keepdims=True)",
      "concatenate((%x, negative(%x)), axis=1)",
      "reshape(%x, newshape=[-3, 0, 1])",
      "reshape_like(transpose(%x), %x)",
      "strided_slice(%x, begin=[0, 0, -3], end=[99, 99, 99], strides=[2, 1, 1])",
      "nn.matmul(nn.matmul(%x, %x, transpose_b=True), %x) * 0.1f",
      "reverse(%x, axis=2)",
      R"(nn.pad(%x, pad_width=[[0, 0], [1, 0], [0, 1]], pad_mode="edge"))",
      "nn.max_pool1d(%x, pool_size=[2], strides=[2], padding=[1])"};
  Random random(11);
  const auto size = [&] { return 1 + random.Below(9); };
  for (int chain = 0; chain < 12; ++chain) {
    std::string body;
    for (int step = 0; step < 5; ++step)
      absl::StrAppend(&body, "let %x = ", random.Pick(steps), ";\n");
    ExpectAsIfFixed("%x: <?, ?, 4>,", body + "%x",
                    {{{1, 1, 4}}, {{size(), size(), 4}}, {{size(), 2 * size(), 4}}});
  }
}

}  // namespace
}  // namespace hone
