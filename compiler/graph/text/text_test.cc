#include <array>
#include <utility>

#include "absl/strings/str_replace.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/text/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/ops/ops.h"
#include "support/testing.h"

namespace hone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

absl::StatusOr<Module> Parse(std::string_view text) {
  return ParseModule(text, ops::CheckCall, {.file_name = "m.relay"});
}

std::string Main(std::string_view body) {
  return absl::StrCat("def @main(%x: Tensor[(2), float32]) {", body, "}");
}

void ExpectSame(std::string_view text, std::string_view plain_text) {
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(text));
  ASSERT_OK_AND_ASSIGN(const Module plain, Parse(plain_text));
  EXPECT_EQ(PrintModule(module), PrintModule(plain));
}

TEST(PrinterTest, WritesRelay) {
  constexpr std::string_view kText = R"(#[version = "0.0.5"]
def @main(%"in 1": Tensor[(2), float32], output_tensor_names=["a", "b"]) -> (float32, int64) {
  %0 = multiply(%"in 1", 0.1f) /* from "scale", "a\052/" */;
  %1 = sum(%0, axis=[0], keepdims=False);
  (%1, -3i64)
}
)";
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(kText));
  EXPECT_EQ(PrintModule(module), kText);
  EXPECT_THAT(module.main()[2].sources, ElementsAre("scale", "a*/"));
}

TEST(ParserTest, InfixOperatorsFollowPrecedence) {
  ExpectSame(
      Main("%x - %x / %x * %x - %x < %x == True"),
      Main("equal(less(subtract(subtract(%x, multiply(divide(%x, %x), %x)), %x), %x), True)"));
}

TEST(ParserTest, LetsShadowWithinTheirBlock) {
  ExpectSame(Main("let %y: Tensor[(?), float32] = { let %x = exp(%x); log(%x) }; %x + %y"),
             Main("%0 = exp(%x); %1 = log(%0); add(%x, %1)"));
}

TEST(ParserTest, TellsNamesWithDotsFromFields) {
  ExpectSame(
      "def @main(%in.1: float32, %onnx::a/b:0:int) {"
      "  let %t = ((%in.1,), %onnx::a/b:0); %t.0.0 }",
      R"(def @main(%"in.1": float32, %"onnx::a/b:0": int32) {
               %0 = (%"in.1",); %1 = (%0, %"onnx::a/b:0"); %2 = %1.0; %2.0 })");
}

TEST(ParserTest, IgnoresWhatHasNoMeaning) {
  ExpectSame(
      "\xef\xbb\xbf // One.\r\n#[version = \"0.0.5\"]\r\n"
      "def @main(%x {virtual_device=VirtualDevice(kind='llvm')}: Tensor[(2,), float32],\r\n"
      "\thash=\"a\", executor=meta[Executor][0]) /* from /* nested */ here */ { exp(%x,) }\r\n",
      Main("exp(%x)"));
  ExpectSame("// One.\rdef @main(%x: Tensor[(2), float32]) {\r  %x  // Two.\r}\r", Main("%x"));
  ExpectSame("v0.0.4\nfn (%x: Tensor[(2), float32]) { %x }", Main("%x"));
}

TEST(ParserTest, InputShapesFixUnknownDimensions) {
  constexpr std::string_view kText = "def @main(%x: Tensor[(?, 2), int8]) { %x }";
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseModule(kText, ops::CheckCall, {.input_shapes = {{"x", {5, 2}}}}));
  EXPECT_THAT(module.main().result_type().shape(), ElementsAre(5, 2));
  EXPECT_THAT(Parse(kText)->main().result_type().shape(), ElementsAre(kOpenSize, 2));
  EXPECT_THAT(
      ParseModule(kText, ops::CheckCall, {.input_shapes = {{"x", {5, 3}}}}).status().message(),
      HasSubstr("cannot be"));
}

// The tensor is int16 [1, -2], packed with Python's struct and base64.
constexpr std::string_view kWithMetadata = R"(def @main() { meta[relay.Constant][0] }
#[metadata]
{"root": 1, "nodes": [{"type_key": ""},
  {"type_key": "Map", "keys": ["Other", "relay.Constant"], "data": [0, 2]},
  {"type_key": "Array", "data": [3]}, {"type_key": "relay.Constant", "attrs": {"data": "0"}}],
 "b64ndarrays": ["P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAAQAQACAAAAAAAAAAQAAAAAAAAAAQD+/w=="]})";

TEST(ParserTest, ReadsAndWritesTvmsConstants) {
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(kWithMetadata));
  EXPECT_TRUE(module.main()[0].As<ConstantNode>()->value ==
              Array::FromInts(DType::kInt16, {2}, Ints{1, -2}));
  EXPECT_THAT(
      PrintModule(module),
      HasSubstr("P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAAQAQACAAAAAAAAAAQAAAAAAAAAAQD+/w=="));
  const std::string without = PrintModule(module, {.metadata = false});
  EXPECT_THAT(without, Not(HasSubstr("#[metadata]")));
  EXPECT_THAT(Parse(without).status().message(), HasSubstr("show_meta_data=True"));
}

TEST(ParserTest, RefusesDamagedMetadata) {
  for (const auto& [from, to, message] : std::vector<std::array<const char*, 3>>{
           {"]}", "", "not valid JSON"},
           {"P6G0", "AAAA", "does not start as a tensor does"},
           {"\"data\": \"0\"", "\"data\": \"1\"", "names no tensor"},
           {"[0] }", "[1] }", "no constant 1"},
       }) {
    EXPECT_THAT(Parse(absl::StrReplaceAll(kWithMetadata, {{from, to}})).status().message(),
                HasSubstr(message));
  }
}

TEST(ParserTest, ErrorsShowThePlace) {
  EXPECT_EQ(Parse("def @main() {\r\n  /* é */ exp(%y)\r\n}").status().message(),
            "m.relay:2:15: %y is not defined\n    /* é */ exp(%y)\n                ^");
}

TEST(ParserTest, SaysWhatIsWrong) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, const char*>>{
           {"", "expected 'def @main', but the text ends"},
           {"\x01", "not part of Relay text"},
           {"/* open", "comment does not end"},
           {Main("%x + 1.5"), "a float needs a suffix"},
           {Main("70000i16"), "does not fit in int16"},
           {Main("let %y: int32 = %x; %y"), "declared as int32"},
           {Main("%0 = %x; %0 = %x; %0"), "%0 is defined twice"},
           {Main("(%x,).1"), "has no field 1"},
           {Main("sum(%x, axis=0, axis=0)"), "given twice"},
           {Main("%x") + Main("%x"), "@main is defined twice"},
           {Main("nn.lrn(sort(%x))"), "nn.lrn is not supported, nor are these: sort"},
           {Main(std::string(100000, '(')), "nested more than 200 deep"},
           {Main("sum(%x, axis=" + std::string(100000, '[')), "nested more than 200 deep"},
       }) {
    EXPECT_THAT(Parse(text).status().message(), HasSubstr(message));
  }
}

TEST(ParserTest, ReadsALongChain) {
  std::string body;
  for (int i = 0; i < 100000; ++i) body += "let %x = exp(%x);\n";
  ASSERT_OK_AND_ASSIGN(const Module module, Parse(Main(body + "%x")));
  EXPECT_EQ(module.main().size(), 100001);
  EXPECT_THAT(PrintModule(module), HasSubstr("exp(%99998)"));
}

std::string RandomName(Random& random) {
  constexpr std::array kPieces = {"x",  "0",  ".", "1",  ":", "\"", "\\",   "\n",
                                  "*/", "/*", "é", "名", " ", "%",  "\xff", "#[metadata]"};
  std::string name = random.Chance(0.1) ? std::string(1, '\0') : "";
  for (int64_t i = random.Below(4); i > 0; --i) name += random.Pick(kPieces);
  return name;
}

// Bytes near 0 and 255 make infinities, NaNs, denormals and the extreme integers likely.
Array RandomBits(DType type, Shape shape, Random& random) {
  Array array(type, std::move(shape));
  const bool extreme = random.Chance(0.5);
  for (int64_t i = 0; i < array.byte_size(); ++i) {
    const int64_t byte =
        extreme ? random.Pick(Ints{0, 0, 0x7c, 0x7f, 0x80, 0xff}) : random.Below(256);
    array.mutable_data()[i] = static_cast<std::byte>(type == DType::kBool ? byte % 2 : byte);
  }
  return array;
}

// Steps that the builder refuses are simply left out.
absl::StatusOr<Function> RandomFunction(Random& random) {
  ops::GraphBuilder builder;
  const auto type = static_cast<DType>(random.Below(13));
  const std::string name = RandomName(random);
  builder.Parameter(name, Type::Tensor(type, {2}));
  builder.Parameter(name + ".0", Type::Tensor(type, {}));
  const auto any = [&] {
    const int size = builder.function().size();
    return static_cast<ValueId>(random.Chance(0.5) ? size - 1 : random.Below(size));
  };
  for (int64_t steps = random.Below(20); steps > 0; --steps) {
    builder.SetSources(std::vector<std::string>(random.Below(3), RandomName(random)));
    switch (random.Below(7)) {
      case 0:
        builder.Tuple(std::vector<ValueId>(random.Below(3), any())).IgnoreError();
        break;
      case 1:
        builder.Add({.node = ProjectionNode{0}, .operands = {any()}}).IgnoreError();
        break;
      case 2:
        builder.Call(Op::kAdd, {any(), any()}).IgnoreError();
        break;
      case 3:
        builder.Call(Op::kConcatenate, {any(), any()}).IgnoreError();
        break;
      case 4: {
        const double bound = RandomBits(DType::kFloat64, {}, random).GetFloat(0);
        builder.Call(Op::kClip, {any()}, {{"a_min", bound}, {"a_max", -bound}}).IgnoreError();
        break;
      }
      default:
        builder.Constant(
            RandomBits(type, random.Pick(std::vector<Shape>{{}, {}, {2}, {0}}), random));
    }
  }
  const ValueId result = any();
  const int64_t names = random.Chance(0.5) ? builder.TypeOf(result).LeafCount() : 0;
  return std::move(builder).Finish(result, std::vector<std::string>(names, RandomName(random)));
}

TEST(RoundTripTest, RandomModulesComeBackEqual) {
  Random random(7);
  for (int trial = 0; trial < 2000; ++trial) {
    Module module;
    for (const std::string& name : {RandomName(random), std::string("main")}) {
      ASSERT_OK_AND_ASSIGN(module.functions.emplace_back(), RandomFunction(random));
      module.functions.back().name = name;
    }
    const std::string text = PrintModule(module);
    ASSERT_OK_AND_ASSIGN(const Module reread, Parse(text));
    ASSERT_TRUE(reread == module) << text << PrintModule(reread);

    // Whatever damaged text still parses must be a sound module.
    std::string damaged = text;
    damaged.erase(random.Below(std::ssize(text)), 1 + random.Below(5));
    if (const absl::StatusOr<Module> parsed = Parse(damaged); parsed.ok()) {
      ASSERT_OK(Verify(*parsed, ops::CheckCall)) << damaged;
    }
  }
}

}  // namespace
}  // namespace hone
