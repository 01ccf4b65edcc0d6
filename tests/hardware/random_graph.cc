#include "tests/hardware/random_graph.h"

#include <array>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/graph/text/parser.h"
#include "compiler/ops/ops.h"

namespace hone {
namespace {

using absl::Substitute;

std::string List(const Shape& values) { return absl::StrJoin(values, ", "); }

// An int8 tensor of four axes.
struct Value {
  std::string name;
  Shape shape;
};

class GraphDrawer {
 public:
  explicit GraphDrawer(Random& random) : random_(random) {}

  std::string Draw() && {
    AddInput(
        {Between(1, 2), Between(2, 7), Between(2, 7), random_.Pick(std::array{1, 2, 3, 4, 6})});
    using Layer = void (GraphDrawer::*)(const Value&);
    constexpr std::array<Layer, 13> kLayers = {
        &GraphDrawer::Convolve,  &GraphDrawer::Convolve,    &GraphDrawer::Convolve,
        &GraphDrawer::Pool,      &GraphDrawer::Dense,       &GraphDrawer::Combine,
        &GraphDrawer::Combine,   &GraphDrawer::Concatenate, &GraphDrawer::Rearrange,
        &GraphDrawer::Rearrange, &GraphDrawer::LookUp,      &GraphDrawer::Reduce,
        &GraphDrawer::Attend};
    for (int64_t layers = Between(1, 5); layers > 0; --layers) {
      const bool is_large = ElementCount(values_.back().shape) > 400;
      (this->*random_.Pick(kLayers))(Value(is_large ? values_.front() : values_.back()));
    }
    // A wide result shows what narrowing it would hide.
    std::string results = values_.back().name;
    if (random_.Chance(0.5))
      results = Substitute("($0, $1)", results, wide_.empty() ? random_.Pick(values_).name : wide_);
    return Substitute("def @main($0) {\n$1  $2\n}\n", absl::StrJoin(inputs_, ", "), body_, results);
  }

 private:
  int64_t Between(int64_t low, int64_t high) { return low + random_.Below(high - low + 1); }

  std::string Let(const std::string& expression) {
    std::string name = absl::StrCat("%v", count_++);
    absl::StrAppend(&body_, "  let ", name, " = ", expression, ";\n");
    return name;
  }
  std::string Weights(const Shape& shape, std::string_view type = "int8") {
    return Substitute("meta[relay.Constant][$0] /* ty=Tensor[($1), $2] */", count_++, List(shape),
                      type);
  }
  static std::string As(std::string_view type, const std::string& value) {
    return Substitute("cast($0, dtype=\"$1\")", value, type);
  }
  void Yield(const std::string& expression, Shape shape) {
    values_.push_back({Let(expression), std::move(shape)});
  }
  Value AddInput(const Shape& shape) {
    const std::string name = absl::StrCat("%x", inputs_.size());
    inputs_.push_back(Substitute("$0: Tensor[($1), int8]", name, List(shape)));
    return values_.emplace_back(name, shape);
  }
  // Another of that shape, often from far back.
  Value Partner(const Value& x) {
    for (const Value& value : values_) {
      if (value.shape == x.shape && value.name != x.name) return value;
    }
    if (random_.Chance(0.5)) return AddInput(x.shape);
    return {Let(Substitute("reverse($0, axis=$1)", x.name, Between(1, 3))), x.shape};
  }

  void Requantize(const std::string& sums, const Shape& shape) {
    wide_ = Let(sums);
    const std::string scaled =
        Substitute("right_shift(multiply($0, $1), $2i64)", As("int64", wide_),
                   As("int64", Weights({shape[3]}, "int32")), Between(37, 41));
    Yield(As("int8", Substitute("clip($0, a_min=-128f, a_max=127f)", scaled)), shape);
  }

  // Along the two axes from `first`. Gives the attributes, and changes the shape.
  std::string DrawWindow(Shape& shape, int first, Shape& sizes, bool dilates) {
    Shape strides(2);
    Shape dilation(2);
    Shape padding(4);
    for (int i = 0; i < 2; ++i) {
      int64_t& extent = shape[first + i];
      sizes.push_back(Between(1, std::min<int64_t>(extent, 3)));
      dilation[i] = dilates && extent >= 5 ? Between(1, 2) : 1;
      strides[i] = Between(1, 4) == 1 ? Between(2, 3) : 1;
      padding[i] = Between(0, sizes[i] - (dilates ? 0 : 1));
      padding[i + 2] = Between(0, sizes[i] - 1);
      extent =
          (extent + padding[i] + padding[i + 2] - (sizes[i] - 1) * dilation[i] - 1) / strides[i] +
          1;
    }
    return Substitute("strides=[$0], dilation=[$1], padding=[$2]", List(strides), List(dilation),
                      List(padding));
  }

  void Convolve(const Value& x) {
    const bool is_planar = random_.Chance(0.2);
    Shape shape = x.shape;
    Shape sizes;
    const std::string window = DrawWindow(shape, is_planar ? 2 : 1, sizes, true);
    int64_t& channels = shape[is_planar ? 1 : 3];
    const int64_t groups = random_.Chance(0.35) ? channels : 1;
    const int64_t depth = channels / groups;
    channels = groups * (groups > 1 ? Between(1, 2) : random_.Pick(std::array{1, 2, 4, 6}));
    Requantize(
        Substitute("nn.conv2d($0, $1, $2, groups=$3, data_layout=\"$4\", kernel_layout=\"OIHW\", "
                   "out_dtype=\"int32\")",
                   x.name, Weights({channels, depth, sizes[0], sizes[1]}), window, groups,
                   is_planar ? "NCHW" : "NHWC"),
        shape);
  }

  void Pool(const Value& x) {
    Shape shape = x.shape;
    Shape sizes;
    const std::string window = DrawWindow(shape, 1, sizes, false);
    Yield(As("int8", Substitute("nn.$0_pool2d($1, pool_size=[$2], $3, layout=\"NHWC\")",
                                random_.Chance(0.5) ? "max" : "avg", As("int32", x.name),
                                List(sizes), window)),
          shape);
  }

  void Dense(const Value& x) {
    const int64_t depth = random_.Chance(0.5) ? x.shape[3] : ElementCount(x.shape) / x.shape[0];
    const Shape shape = {1, 1, ElementCount(x.shape) / depth, Between(1, 8)};
    Requantize(
        Substitute("reshape(nn.dense(reshape($0, newshape=[-1, $1]), $2, out_dtype=\"int32\"), "
                   "newshape=[$3])",
                   x.name, depth, Weights({shape[3], depth}), List(shape)),
        shape);
  }

  // A product of two streams.
  void Attend(const Value& x) {
    const Shape shape = {x.shape[0], x.shape[1], x.shape[2], x.shape[2]};
    const auto batched = [&](const Value& value) {
      return Substitute("reshape($0, newshape=[-1, $1, $2])", value.name, x.shape[2], x.shape[3]);
    };
    Requantize(Substitute("reshape(nn.batch_matmul($0, $1, transpose_b=True, out_dtype=\"int32\"), "
                          "newshape=[$2])",
                          batched(x), batched(Partner(x)), List(shape)),
               shape);
  }

  void Combine(const Value& x) {
    const char* type = random_.Pick(
        std::array{"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"});
    const auto spread = [&](const Value& value) {
      const std::string cast = As(type, value.name);
      return random_.Chance(0.5)
                 ? cast
                 : Substitute("multiply($0, $1)", cast, Weights({x.shape[3]}, type));
    };
    const std::string a = Let(spread(x));
    const std::string b = random_.Chance(0.7)
                              ? Let(spread(Partner(x)))
                              : Weights(random_.Chance(0.5) ? Shape{1} : x.shape, type);
    const char* formula = random_.Pick(std::array{
        "add($0, $1)", "subtract($0, $1)", "multiply($0, $1)", "divide($0, $1)", "mod($0, $1)",
        "floor_divide($0, $1)", "floor_mod($0, $1)", "minimum($0, $1)", "maximum($0, $1)",
        "bitwise_and($0, $1)", "bitwise_or($0, bitwise_not($1))", "bitwise_xor($0, $1)",
        "left_shift($0, $1)", "right_shift($0, $1)", "add(abs($0), negative($1))",
        "where(logical_or(less($0, $1), equal($0, negative($1))), $1, $0)",
        "where(logical_and(greater_equal($0, $1), cast($0, dtype=\"bool\")), $1, $0)"});
    wide_ = Let(Substitute(formula, a, b));
    Yield(As("int8", wide_), x.shape);
  }

  void Concatenate(const Value& x) {
    if (random_.Chance(0.3)) {
      const Value other = random_.Pick(values_);
      const std::string both = Substitute("concatenate(($0, $1), axis=3)", x.name, Partner(x).name);
      static constexpr char kFlat[] = "reshape($0, newshape=[1, 1, 1, -1])";
      return Yield(Substitute("concatenate(($0, $1), axis=3)", Substitute(kFlat, other.name),
                              Substitute(kFlat, both)),
                   {1, 1, 1, ElementCount(other.shape) + 2 * ElementCount(x.shape)});
    }
    const int64_t axis = Between(0, 3);
    Shape shape = x.shape;
    shape[axis] *= 2;
    Yield(Substitute("concatenate(($0, $1), axis=$2)", x.name, Partner(x).name, axis), shape);
  }

  void Rearrange(const Value& x) {
    Shape shape = x.shape;
    const int64_t axis = Between(1, 3);
    switch (Between(0, 3)) {
      case 0: {
        Shape order = {0, 1, 2, 3};
        std::swap(order[axis], order[axis % 3 + 1]);
        std::swap(shape[axis], shape[axis % 3 + 1]);
        return Yield(Substitute("transpose($0, axes=[$1])", x.name, List(order)), shape);
      }
      case 1:
        shape[axis] *= 2;
        return Yield(Substitute("repeat($0, repeats=2, axis=$1)", x.name, axis), shape);
      case 2:
        shape[1] += 3;
        shape[3] += 1;
        return Yield(
            Substitute("nn.pad($0, -7i8, pad_width=[[0, 0], [1, 2], [0, 0], [1, 0]])", x.name),
            shape);
      default: {
        const int64_t begin = Between(0, shape[axis] - 1);
        const int64_t end = Between(begin + 1, shape[axis]);
        const int64_t step = Between(1, 2);
        shape[axis] = (end - begin + step - 1) / step;
        return Yield(Substitute("strided_slice($0, begin=[$1], end=[$2], strides=[$3], axes=[$4])",
                                x.name, begin, end, step, axis),
                     shape);
      }
    }
  }

  // In a table, or in another stream.
  void LookUp(const Value& x) {
    const std::string table =
        random_.Chance(0.6) ? Weights({Between(100, 256)})
                            : Substitute("reshape($0, newshape=[-1])", random_.Pick(values_).name);
    Yield(Substitute("take($0, add($1, 100), axis=0, mode=\"$2\")", table, As("int32", x.name),
                     random_.Chance(0.5) ? "clip" : "wrap"),
          x.shape);
  }

  void Reduce(const Value& x) {
    wide_ =
        Let(Substitute("$0($1, axis=[$2], keepdims=True)",
                       random_.Pick(std::array{"sum", "max", "min", "prod", "argmax", "argmin"}),
                       As("int32", x.name), Between(0, 3)));
    Yield(Substitute("subtract($0, $1)", x.name, As("int8", wide_)), x.shape);
  }

  Random& random_;
  std::vector<std::string> inputs_;
  std::vector<Value> values_;
  std::string wide_;
  std::string body_;
  int count_ = 0;
};

}  // namespace

Array RandomIntegers(DType type, Shape shape, Random& random) {
  Array array(type, std::move(shape));
  const uint64_t top = uint64_t{1} << (8 * ByteWidth(type) - 1);
  const std::array<uint64_t, 6> edges = {0, 1, 2, top, top - 1, ~uint64_t{0}};
  for (int64_t i = 0; i < array.size(); ++i) {
    const uint64_t bits = random.Chance(0.15) ? random.Pick(edges) : random.Next();
    array.SetInt(i, WrapInteger(type, static_cast<int64_t>(bits)));
  }
  return array;
}

RandomGraph DrawGraph(Random& random) {
  std::string text = GraphDrawer(random).Draw();
  const auto invent = [&](const Type& type, int64_t /*number*/) {
    return RandomIntegers(type.dtype(), type.shape(), random);
  };
  absl::StatusOr<Module> module = ParseModule(
      text, ops::CheckCall, {.dialect = &frontend::TvmDialect(), .invent_constant = invent});
  CHECK_OK(module) << text;
  return {std::move(text), *std::move(module)};
}

}  // namespace hone
