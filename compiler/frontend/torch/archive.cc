// Finds the program and its weights in a .pt2 archive.
#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/arrays/zip_reader.h"
#include "compiler/frontend/torch/program.h"
#include "compiler/graph/type.h"
#include "support/status.h"

namespace hone::frontend::torch {
namespace {

// Strides of 0 let a few bytes stand for any number.
constexpr int64_t kMostExpandedBytes = int64_t{1} << 30U;

// In row-major order. `strides` count elements.
void CopyStrided(const char* from, std::span<const int64_t> shape, std::span<const int64_t> strides,
                 int64_t width, std::byte*& to) {
  if (shape.empty()) {
    std::memcpy(to, from, width);
    to += width;
    return;
  }
  for (int64_t i = 0; i < shape[0]; ++i)
    CopyStrided(from + i * strides[0] * width, shape.subspan(1), strides.subspan(1), width, to);
}

absl::StatusOr<Array> ArrayIn(const FileContents& storage, const Layout& layout) {
  HONE_ASSIGN_OR_RETURN(const DType type, layout.type);
  const int64_t parts = layout.is_complex ? 2 : 1;
  const auto in_elements = [&](const Extent& extent) {
    return std::clamp<int64_t>(extent.fixed().value_or(-1), -1, kMaxElements) * parts;
  };
  Shape shape;
  Shape strides;
  for (const Extent& size : layout.sizes) shape.push_back(size.fixed().value_or(-1));
  for (const Extent& stride : layout.strides) strides.push_back(in_elements(stride));
  if (layout.is_complex) {
    shape.push_back(2);
    strides.push_back(1);
  }
  const int64_t offset = in_elements(layout.offset);
  const auto is_negative = [](int64_t number) { return number < 0; };
  if (offset < 0 || std::ranges::any_of(shape, is_negative) ||
      std::ranges::any_of(strides, is_negative))
    return InvalidError("its sizes and strides must be fixed, and not negative");
  HONE_RETURN_IF_ERROR(Type::Tensor(type, shape).Check());
  if (ElementCount(shape) == 0) return Array(type, shape);

  const int64_t width = ByteWidth(type);
  Size end = offset + 1;
  bool is_row_major = true;
  for (int64_t axis = std::ssize(shape) - 1, inner = 1; axis >= 0; inner *= shape[axis--]) {
    end += Size(shape[axis] - 1) * strides[axis];
    is_row_major &= shape[axis] == 1 || strides[axis] == inner;
  }
  if (end.value() > std::ssize(storage.bytes) / width)
    return InvalidError("its file has only ", storage.bytes.size(),
                        " bytes; a module on the meta device has no weights to save");
  const char* start = &storage.bytes[offset * width];
  if (is_row_major && type != DType::kBool) return Array(type, shape, start, storage.owner);
  if (ElementCount(shape) * width >
      std::max<int64_t>(std::ssize(storage.bytes), kMostExpandedBytes))
    return UnsupportedError("a weight that expands to more than ", kMostExpandedBytes, " bytes");
  Array array(type, shape);
  std::byte* next = array.mutable_data();
  CopyStrided(start, shape, strides, width, next);
  for (std::byte& flag : std::span(array.mutable_data(), type == DType::kBool ? array.size() : 0))
    flag = std::min(flag, std::byte{1});
  return array;
}

class ProgramArchive {
 public:
  // All entries lie in one folder, which has the name that the file was saved under.
  explicit ProgramArchive(ZipReader zip) : zip_(std::move(zip)) {
    for (size_t number = 0; const std::string& name : zip_.names())
      numbers_.emplace(name.substr(name.find('/') + 1), number++);
  }

  absl::StatusOr<Program> Read() {
    HONE_RETURN_IF_ERROR(CheckFormat());
    HONE_ASSIGN_OR_RETURN(const std::string model, ModelName());
    const std::string path = absl::StrCat("models/", model, ".json");
    HONE_ASSIGN_OR_RETURN(const FileContents json, Entry(path));
    absl::StatusOr<Program> program = DecodeProgram(json.bytes);
    HONE_RETURN_IF_ERROR(At(path, program.status()));
    for (const char* kind : {"weights", "constants"})
      HONE_RETURN_IF_ERROR(ReadWeights(model, kind, *program));
    return program;
  }

 private:
  absl::StatusOr<FileContents> Entry(const std::string& path) {
    const auto number = numbers_.find(path);
    if (number == numbers_.end())
      return InvalidError("the archive lacks ", absl::Utf8SafeCEscape(path));
    const auto [entry, is_new] = entries_.try_emplace(path);
    if (is_new) entry->second = zip_.Read(number->second);
    return entry->second.ok() ? entry->second
                              : At(absl::Utf8SafeCEscape(path), entry->second.status());
  }

  absl::Status CheckFormat() {
    if (numbers_.contains("serialized_exported_program.json"))
      return UnsupportedError(
          "this archive is from an early PyTorch; export it with 2.10 or later");
    if (numbers_.contains("data.pkl")) {
      return InvalidError(
          "this is a PyTorch checkpoint or TorchScript, which is pickled; save the network with "
          "torch.export.save(torch.export.export(module, inputs), \"model.pt2\")");
    }
    if (!numbers_.contains("archive_format")) {
      return InvalidError(
          "this is a zip archive, as Keras checkpoints and .npz files are, but not one from "
          "torch.export.save; export the network to ONNX or TFLite");
    }
    for (const auto& [path, known] :
         {std::pair("archive_format", "pt2"), {"archive_version", "0"}, {"byteorder", "little"}}) {
      HONE_ASSIGN_OR_RETURN(const FileContents entry, Entry(path));
      if (entry.bytes == known) continue;
      constexpr size_t kLongestShown = 20;
      return UnsupportedError(
          "its ", path, " is '", absl::CEscape(entry.bytes.substr(0, kLongestShown)),
          "', and hone reads only '", known, "'; upgrade hone, or export it with PyTorch 2.16");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ModelName() const {
    std::vector<std::string> names;
    for (const auto& [path, number] : numbers_) {
      std::string_view name = path;
      if (absl::ConsumePrefix(&name, "models/") && absl::ConsumeSuffix(&name, ".json"))
        names.emplace_back(name);
    }
    if (names.size() == 1) return names[0];
    if (std::ranges::count(names, "model") != 0) return "model";
    return InvalidError("the archive holds ", names.size(),
                        " exported programs; save one with torch.export.save");
  }

  absl::Status ReadWeights(const std::string& model, std::string_view kind, Program& program) {
    const std::string folder = absl::StrCat("data/", kind, "/");
    const std::string path = absl::StrCat(folder, model, "_", kind, "_config.json");
    if (!numbers_.contains(path) && numbers_.contains(absl::StrCat(folder, model, ".pt")))
      return UnsupportedError(
          "its weights are pickled, as before PyTorch 2.9; export it with 2.10 or later");
    HONE_ASSIGN_OR_RETURN(const FileContents json, Entry(path));
    const auto weights = DecodeWeights(json.bytes);
    HONE_RETURN_IF_ERROR(At(path, weights.status()));
    for (const auto& [name, stored] : *weights) {
      Weight& weight = program.weights[name] = {
          UnsupportedError("a pickled object, such as a subclass of Tensor"), folder + stored.file};
      if (!stored.layout) continue;
      HONE_ASSIGN_OR_RETURN(const FileContents storage, Entry(weight.storage));
      weight.value = ArrayIn(storage, *stored.layout);
    }
    return absl::OkStatus();
  }

  ZipReader zip_;
  std::map<std::string, size_t> numbers_;
  std::map<std::string, absl::StatusOr<FileContents>> entries_;
};

}  // namespace

absl::StatusOr<Program> ReadProgram(const FileContents& file) {
  HONE_ASSIGN_OR_RETURN(ZipReader zip, ZipReader::Open(file));
  return ProgramArchive(std::move(zip)).Read();
}

}  // namespace hone::frontend::torch
