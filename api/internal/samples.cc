#include "api/internal/samples.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "api/internal/inputs.h"
#include "compiler/frontend/arrays/npz.h"
#include "support/status.h"

namespace hone::api {
namespace {

// How an array falls into samples.
struct Cut {
  int64_t count = 1;
  Shape shape;
};

// What cannot be cut stays whole, for MatchInputs to explain.
Cut CutInto(const Shape& whole, const codegen::ModelTensor* input) {
  if (input == nullptr) return {1, whole};
  const Shape& wanted = input->shape;
  if (whole.size() == wanted.size() + 1) return {whole[0], {whole.begin() + 1, whole.end()}};
  Shape shape = whole;
  if (whole.size() + 1 == wanted.size() && wanted[0] <= 1) shape.insert(shape.begin(), 1);
  if (shape.size() != wanted.size() || shape.empty()) return {1, whole};
  const int64_t batch = std::max<int64_t>(wanted[0], 1);
  if (shape[0] % batch != 0) return {1, whole};
  const int64_t count = std::exchange(shape[0], batch) / batch;
  return {count, shape};
}

absl::Status CheckFinite(const quantize::Sample& sample,
                         std::span<const codegen::ModelTensor> inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Array& array = sample.inputs[input];
    for (int64_t i = 0, size = IsFloat(array.type()) ? array.size() : 0; i < size; ++i) {
      if (std::isfinite(array.GetFloat(i))) continue;
      return InvalidError(sample.origin, ": element ", i, " of '", inputs[input].name, "' is ",
                          array.GetFloat(i), ", and samples must be finite");
    }
  }
  return absl::OkStatus();
}

absl::Status AddSamples(const std::string& file, std::span<const codegen::ModelTensor> inputs,
                        std::vector<quantize::Sample>& samples) {
  HONE_ASSIGN_OR_RETURN(const std::vector<frontend::NamedArray> arrays, frontend::ReadNpz(file));
  std::vector<Cut> cuts;
  for (const auto& [name, array] : arrays) {
    const auto found = name.empty() && inputs.size() == 1
                           ? inputs.begin()
                           : std::ranges::find(inputs, name, &codegen::ModelTensor::name);
    cuts.push_back(CutInto(array.shape(), found == inputs.end() ? nullptr : &*found));
    if (array.size() == 0 && (cuts.back().count == 0 || arrays.size() == 1))
      return InvalidError(file, ": '", name, "' is empty, so there are no samples");
  }
  if (cuts.empty()) return InvalidError(file, ": it has no arrays, so there are no samples");
  for (int64_t number = 0; number < cuts[0].count; ++number) {
    std::vector<frontend::NamedArray> parts;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Array& whole = arrays[i].array;
      const std::byte* start = whole.data() + number * (whole.byte_size() / cuts[i].count);
      parts.push_back({arrays[i].name,
                       Array(whole.type(), cuts[i].shape, start, std::make_shared<Array>(whole))});
    }
    absl::StatusOr<std::vector<Array>> matched = MatchInputs(inputs, parts);
    HONE_RETURN_IF_ERROR(At(absl::StrCat(file, ": in each sample"), matched.status()));
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (cuts[i].count == cuts[0].count) continue;
      return InvalidError(file, ": '", arrays[0].name, "' has ", cuts[0].count, " samples, but '",
                          arrays[i].name, "' has ", cuts[i].count);
    }
    samples.push_back({absl::StrCat(file, ": sample ", number), *std::move(matched)});
    HONE_RETURN_IF_ERROR(CheckFinite(samples.back(), inputs));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListSampleFiles(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    // macOS leaves hidden files with the same endings beside those that it copies.
    const std::string name = entry->path().filename();
    if (!name.starts_with('.') &&
        (absl::EndsWithIgnoreCase(name, ".npz") || absl::EndsWithIgnoreCase(name, ".npy")))
      files.push_back(entry->path());
  }
  if (error) return InvalidError(path, ": ", error.message());
  if (files.empty())
    return InvalidError(path, ": the folder has no .npz or .npy file, so there are no samples");
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<std::vector<quantize::Sample>> ReadSamples(
    std::span<const std::string> files, std::span<const codegen::ModelTensor> inputs) {
  std::vector<quantize::Sample> samples;
  for (const std::string& file : files) HONE_RETURN_IF_ERROR(AddSamples(file, inputs, samples));
  return samples;
}

}  // namespace hone::api
