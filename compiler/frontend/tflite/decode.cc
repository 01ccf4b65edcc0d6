// From the flatbuffer to a Model. The enumerations here are the fields of the schema's tables.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/formulas/refusal.h"
#include "compiler/frontend/tflite/builtin_names.h"
#include "compiler/frontend/tflite/model.h"

namespace hone::frontend::tflite {
namespace {

constexpr uint32_t kFormatVersion = 3;
constexpr int8_t kComplex64 = 8;
constexpr int8_t kInt4 = 17;

absl::StatusOr<DType> DecodeType(int8_t code) {
  using enum DType;
  constexpr auto kTypes = std::to_array<std::pair<int, DType>>({{0, kFloat32},
                                                                {1, kFloat16},
                                                                {2, kInt32},
                                                                {3, kUInt8},
                                                                {4, kInt64},
                                                                {6, kBool},
                                                                {7, kInt16},
                                                                {kComplex64, kFloat32},
                                                                {9, kInt8},
                                                                {10, kFloat64},
                                                                {12, kUInt64},
                                                                {15, kUInt32},
                                                                {16, kUInt16},
                                                                {kInt4, kInt8},
                                                                {18, kBFloat16}});
  for (const auto& [number, type] : kTypes) {
    if (number == code) return type;
  }
  constexpr int8_t kString = 5;
  return code == kString ? UnsupportedError("strings")
                         : UnsupportedError("the element type ", int{code});
}

Ints IntsOf(const Table& table, int field) {
  const std::vector<int32_t> list = table.List<int32_t>(field);
  return {list.begin(), list.end()};
}

Scaling DecodeScaling(const Table& table, const Shape& shape) {
  enum : uint8_t { kMin, kMax, kScale, kZeroPoint, kDetailsType, kDetails, kAxis };
  RefuseIf(table.Get<int8_t>(kDetailsType) != 0, "quantisation by blocks, or of a custom kind");
  const std::vector<float> scales = table.List<float>(kScale);
  Scaling scaling = {
      {scales.begin(), scales.end()}, table.List<int64_t>(kZeroPoint), table.Get<int32_t>(kAxis)};
  if (scales.empty()) return {};
  if (scaling.zeros.size() <= 1)
    scaling.zeros.resize(scales.size(), scaling.zeros.empty() ? 0 : scaling.zeros[0]);
  // Old converters give a bias the axis of its weights.
  if (scales.size() == 1 || shape.size() == 1) scaling.axis = 0;
  Expect(scaling.zeros.size() == scales.size() &&
             (scales.size() == 1 || shape.at(scaling.axis) == std::ssize(scales)),
         "its scales do not match its shape or its zero points");
  Expect(
      std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale) && scale >= 0; }),
      "a scale is negative, or no number");
  Expect(std::ranges::all_of(scaling.zeros,
                             [](int64_t zero) { return zero >= INT16_MIN && zero <= UINT16_MAX; }),
         "a zero point is out of range");
  return scaling;
}

// The first is in the low bits.
Array UnpackNibbles(std::string_view bytes, const Shape& shape) {
  Expect(std::ssize(bytes) == (ElementCount(shape) + 1) / 2, "its data does not fit its shape");
  Array array(DType::kInt8, shape);
  for (int64_t i = 0, count = array.size(); i < count; ++i) {
    const auto nibble = static_cast<int64_t>(
        unsigned{static_cast<uint8_t>(bytes[i / 2])} >> (i % 2 == 0 ? 0U : 4U) & 0xfU);
    array.SetInt(i, nibble < 8 ? nibble : nibble - 16);
  }
  return array;
}

class ModelDecoder {
 public:
  explicit ModelDecoder(const FileContents& file) : file_(file) {}

  Model Decode() {
    enum : uint8_t {
      kVersion,
      kCodes,
      kSubgraphs,
      kDescription,
      kBuffers,
      kOldMetadata,
      kMetadata,
      kSignatures
    };
    const Table root = Table::Root(file_.bytes);
    const auto version = root.Get<uint32_t>(kVersion);
    RefuseIf(version != kFormatVersion, "its schema has version ", version,
             ", and hone reads version ", kFormatVersion);
    for (const Table& code : root.Tables(kCodes)) operators_.push_back(OperatorName(code));
    for (const Table& buffer : root.Tables(kBuffers)) buffers_.push_back(BytesOf(buffer));
    Model model;
    for (const Table& subgraph : root.Tables(kSubgraphs))
      model.subgraphs.push_back(DecodeSubgraph(subgraph));
    Expect(!model.subgraphs.empty(), "the model has no graph");
    for (const Table& signature : root.Tables(kSignatures))
      model.signatures.push_back(DecodeSignature(signature, model));
    return model;
  }

 private:
  std::string OperatorName(const Table& table) const {
    enum : uint8_t { kOldCode, kCustomName, kVersion, kCode };
    constexpr size_t kLongestName = 100;
    const int32_t code = std::max<int32_t>(table.Get<int8_t>(kOldCode), table.Get<int32_t>(kCode));
    if (code < 0 || code >= std::ssize(builtins_))
      return absl::StrCat("the operator number ", code, ", which is newer than hone");
    if (builtins_[code] != "CUSTOM") return std::string(builtins_[code]);
    return absl::StrCat("the custom operator '",
                        absl::Utf8SafeCEscape(table.Bytes(kCustomName).substr(0, kLongestName)),
                        "'");
  }

  // The weights of a large model follow its flatbuffer.
  std::string_view BytesOf(const Table& buffer) const {
    enum : uint8_t { kData, kOffset, kSize };
    const auto offset = buffer.Get<uint64_t>(kOffset);
    const auto size = buffer.Get<uint64_t>(kSize);
    if (offset <= 1) return buffer.Bytes(kData);
    Expect(offset <= file_.bytes.size() && size <= file_.bytes.size() - offset,
           "the file is truncated: it ends before its weights do");
    return file_.bytes.substr(offset, size);
  }

  Array DecodeData(std::string_view bytes, int8_t code, Shape shape) {
    const DType type = Must(DecodeType(code));
    if (code == kComplex64) shape.push_back(2);
    Expect(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
           "it has a negative size");
    Must(Type::Tensor(type, shape).Check());
    Expect(code == kInt4 || std::ssize(bytes) == ElementCount(shape) * ByteWidth(type),
           "its data does not fit its shape");
    const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % ByteWidth(type) == 0;
    if (is_aligned && code != kInt4 && type != DType::kBool && !bytes.empty())
      return {type, shape, bytes.data(), file_.owner};
    // Any number of tensors may share a buffer.
    const std::tuple key(bytes.data(), code, ElementCount(shape));
    if (const auto found = copies_.find(key); found != copies_.end())
      return found->second.Reshaped(shape);
    if (code == kInt4) return copies_[key] = UnpackNibbles(bytes, shape);
    Array copy(type, shape);
    std::ranges::transform(bytes, copy.mutable_data(), [&](char byte) {
      return type == DType::kBool ? static_cast<std::byte>(byte != 0)
                                  : static_cast<std::byte>(byte);
    });
    return copies_[key] = copy;
  }

  TensorInfo DecodeTensor(const Table& table) {
    enum : uint8_t {
      kShape,
      kType,
      kBuffer,
      kName,
      kScaling,
      kIsVariable,
      kSparsity,
      kOpenShape,
      kHasRank,
      kVariants,
      kExternal
    };
    const auto code = table.Get<int8_t>(kType);
    TensorInfo tensor = {.name = table.Text(kName),
                         .type = DecodeType(code),
                         .is_complex = code == kComplex64,
                         .is_variable = table.Get<int8_t>(kIsVariable) != 0,
                         .shape = IntsOf(table, kShape),
                         .open_shape = IntsOf(table, kOpenShape)};
    if (tensor.open_shape.size() != tensor.shape.size()) tensor.open_shape = tensor.shape;
    const auto buffer = table.Get<uint32_t>(kBuffer);
    Expect(buffer == 0 || buffer < buffers_.size(), "the file is damaged: a tensor has no buffer");
    const std::string_view bytes = buffer == 0 ? std::string_view() : buffers_[buffer];
    const absl::Status status = CatchRefusal([&] {
      RefuseIf(table.Inner(kSparsity).FieldCount() > 0, "sparse weights");
      RefuseIf(table.Get<uint32_t>(kExternal) != 0, "weights in another file");
      if (IsInteger(tensor.type.value_or(DType::kBool)))
        tensor.scaling = DecodeScaling(table.Inner(kScaling), tensor.shape);
      if (!bytes.empty() || std::ranges::count(tensor.open_shape, 0) != 0)
        tensor.data = DecodeData(bytes, code, tensor.shape);
    });
    if (status.ok()) return tensor;
    tensor.data = status;
    tensor.type = status;
    return tensor;
  }

  static Ints TensorNumbers(Ints numbers, const Subgraph& subgraph, int64_t least = 0) {
    Expect(std::ranges::all_of(numbers,
                               [&](int64_t number) {
                                 return number >= least && number < std::ssize(subgraph.tensors);
                               }),
           "the file is damaged: it refers to a tensor that it lacks");
    return numbers;
  }

  Operation DecodeOperation(const Table& table, const Subgraph& subgraph) const {
    enum : uint8_t { kCode, kInputs, kOutputs, kOptions = 4, kLaterOptions = 12 };
    const auto code = table.Get<uint32_t>(kCode);
    Expect(code < operators_.size(), "the file is damaged: it refers to an operator that it lacks");
    const Table options = table.Inner(kOptions);
    return {operators_[code], TensorNumbers(IntsOf(table, kInputs), subgraph, -1),
            TensorNumbers(IntsOf(table, kOutputs), subgraph),
            options.FieldCount() > 0 ? options : table.Inner(kLaterOptions)};
  }

  Subgraph DecodeSubgraph(const Table& table) {
    enum : uint8_t { kTensors, kInputs, kOutputs, kOperations };
    Subgraph subgraph;
    for (const Table& tensor : table.Tables(kTensors))
      subgraph.tensors.push_back(DecodeTensor(tensor));
    subgraph.inputs = TensorNumbers(IntsOf(table, kInputs), subgraph);
    subgraph.outputs = TensorNumbers(IntsOf(table, kOutputs), subgraph);
    for (const Table& operation : table.Tables(kOperations))
      subgraph.operations.push_back(DecodeOperation(operation, subgraph));
    return subgraph;
  }

  static Signature DecodeSignature(const Table& table, const Model& model) {
    enum : uint8_t { kInputs, kOutputs, kKey, kSubgraph = 4 };
    enum : uint8_t { kName, kTensor };
    Signature signature = {.key = table.Text(kKey), .subgraph = table.Get<uint32_t>(kSubgraph)};
    Expect(signature.subgraph < std::ssize(model.subgraphs),
           "the file is damaged: a signature has no graph");
    for (const int field : {kInputs, kOutputs}) {
      for (const Table& entry : table.Tables(field)) {
        const Ints number =
            TensorNumbers({entry.Get<uint32_t>(kTensor)}, model.subgraphs[signature.subgraph]);
        (field == kInputs ? signature.inputs : signature.outputs)
            .emplace_back(entry.Text(kName), number[0]);
      }
    }
    return signature;
  }

  const FileContents& file_;
  std::vector<std::string_view> builtins_ = absl::StrSplit(kBuiltinNames, ' ');
  std::vector<std::string> operators_;
  std::vector<std::string_view> buffers_;
  std::map<std::tuple<const char*, int8_t, int64_t>, Array> copies_;
};

}  // namespace

absl::StatusOr<Model> DecodeModel(const FileContents& file) {
  Model model;
  HONE_RETURN_IF_ERROR(CatchRefusal([&] { model = ModelDecoder(file).Decode(); }));
  return model;
}

}  // namespace hone::frontend::tflite
