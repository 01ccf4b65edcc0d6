#include "api/internal/verify_samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "api/internal/inputs.h"
#include "compiler/graph/type.h"
#include "support/status.h"

namespace hone::api {
namespace {

struct Sizing {
  int64_t batch;
  int64_t length;
  int64_t spread;  // Between sizes of different names, so that a mix-up of two shows.
};

// The least, some that fit no tile, and some that fill several.
constexpr std::array<Sizing, 4> kSizings = {{{1, 1, 0}, {3, 7, 2}, {2, 67, 0}, {1, 128, 0}}};

std::vector<Shape> ShapesAt(std::span<const codegen::ModelTensor> inputs, const Sizing& sizing) {
  std::map<std::string, int64_t> named;
  std::vector<Shape> shapes;
  for (const codegen::ModelTensor& input : inputs) {
    Shape& shape = shapes.emplace_back(input.shape);
    const Shape typical = TypicalShape(input.shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != HONE_ANY_SIZE) continue;
      const std::string name = axis < input.size_names.size() ? input.size_names[axis] : "";
      const int64_t length = sizing.length + (name.empty() ? 0 : sizing.spread * std::ssize(named));
      shape[axis] = typical[axis] == 1 ? sizing.batch : length;
      if (!name.empty()) shape[axis] = named.try_emplace(name, shape[axis]).first->second;
    }
  }
  return shapes;
}

int64_t CountNonFinite(const Array& array) {
  int64_t count = 0;
  for (int64_t i = 0, size = IsFloat(array.type()) ? array.size() : 0; i < size; ++i)
    count += std::isfinite(array.GetFloat(i)) ? 0 : 1;
  return count;
}

class Sampler {
 public:
  Sampler(std::span<const codegen::ModelTensor> inputs, std::span<const Shape> shapes,
          RunReference reference)
      : inputs_(inputs.begin(), inputs.end()), reference_(reference) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].IsOpen())
        words_.push_back(absl::StrCat(inputs_[i].name, ":[", absl::StrJoin(shapes[i], ","), "]"));
      inputs_[i].shape = shapes[i];
    }
  }

  // Fails if the reference refuses the first, which has the mildest values.
  absl::StatusOr<std::vector<VerifySample>> Draw(
      std::span<const driver::InputRanges> ranges) const {
    std::vector<IntegerRange> plain;
    std::vector<IntegerRange> wide;
    for (const driver::InputRanges& input : ranges) {
      plain.push_back(input.plain);
      wide.push_back(input.wide);
    }
    std::vector<VerifySample> samples;
    HONE_ASSIGN_OR_RETURN(samples.emplace_back(), DrawOne("seeded values", plain, -1));
    // NaN agrees with any fault, and a root or a logarithm of an input gives it.
    if (std::ranges::any_of(samples[0].expected, CountNonFinite)) {
      if (auto sample = DrawOne("positive floats", plain, 0.05); sample.ok())
        samples.push_back(*std::move(sample));
    }
    if (wide == plain) return samples;
    absl::StatusOr<VerifySample> sample = DrawOne("wide integers", wide, -1);
    if (!sample.ok()) return samples;
    // Where floats overflow depends on the order of the arithmetic.
    for (size_t i = 0; i < sample->expected.size(); ++i)
      sample->is_ignored.push_back(CountNonFinite(sample->expected[i]) >
                                   CountNonFinite(samples[0].expected[i]));
    if (std::ranges::count(sample->is_ignored, false) > 0) samples.push_back(*std::move(sample));
    return samples;
  }

 private:
  absl::StatusOr<VerifySample> DrawOne(std::string_view values,
                                       std::span<const IntegerRange> ranges,
                                       double least_float) const {
    VerifySample sample = {
        .label = absl::StrCat(absl::StrJoin(words_, " "), words_.empty() ? "" : ", ", values)};
    HONE_ASSIGN_OR_RETURN(sample.inputs, SeededInputs(inputs_, ranges, least_float));
    HONE_ASSIGN_OR_RETURN(sample.expected, reference_(sample.inputs));
    return sample;
  }

  std::vector<codegen::ModelTensor> inputs_;
  RunReference reference_;
  std::vector<std::string> words_;  // The shapes that were open.
};

}  // namespace

absl::Status ForEachSample(std::span<const codegen::ModelTensor> inputs,
                           std::span<const driver::InputRanges> ranges,
                           std::span<const std::vector<Shape>> typical, RunReference reference,
                           absl::FunctionRef<absl::Status(const VerifySample&)> check) {
  std::vector<std::vector<Shape>> sizes;
  const auto add = [&](const std::vector<Shape>& shapes) {
    const auto fits = [](const Shape& shape, const codegen::ModelTensor& input) {
      return Matches(Type::Tensor(input.type, shape), Type::Tensor(input.type, input.shape));
    };
    if (std::ranges::equal(shapes, inputs, fits) && std::ranges::count(sizes, shapes) == 0)
      sizes.push_back(shapes);
  };
  std::ranges::for_each(typical, add);
  for (const Sizing& sizing : kSizings) add(ShapesAt(inputs, sizing));

  absl::Status refusal;
  bool has_checked = false;
  for (const std::vector<Shape>& shapes : sizes) {
    const absl::StatusOr<std::vector<VerifySample>> samples =
        Sampler(inputs, shapes, reference).Draw(ranges);
    refusal.Update(samples.status());
    if (!samples.ok()) continue;
    for (const VerifySample& sample : *samples) HONE_RETURN_IF_ERROR(check(sample));
    has_checked = true;
  }
  if (has_checked) return absl::OkStatus();
  return {refusal.code(),
          absl::StrCat(refusal.message(), "; these inputs are seeded, so give real ones with -i")};
}

}  // namespace hone::api
