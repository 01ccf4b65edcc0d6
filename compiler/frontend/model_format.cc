#include "compiler/frontend/model_format.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view explanation;
};

constexpr std::string_view kUtf16 = "UTF-16 text; save it as UTF-8";
constexpr std::string_view kCompressed = "a compressed file; unpack it first";

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "\177ELF", "a compiled library or program, not a model; give the file that it came from"},
    {0, "\x80\2",
     "a Python pickle or an old PyTorch checkpoint; save the network with torch.export.save"},
    {0, "\x80\3", "a Python pickle; export the network to ONNX"},
    {0, "\x80\4", "a Python pickle; export the network to ONNX"},
    {0, "\x80\5", "a Python pickle; export the network to ONNX"},
    {0, "\x89HDF", "an HDF5 file, as Keras saves; export the network to ONNX or TFLite"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "GGUF", "a GGUF file; export the network to ONNX"},
    {0, "SQLite format 3", "an SQLite database, not a model; tuning records go after --db"},
    {0, "\x1f\x8b", kCompressed},
    {0, "\3757zXZ", kCompressed},
    {0, "\x28\xb5\x2f\xfd", kCompressed},
    {0, "\xff\xfe", kUtf16},
    {0, "\xfe\xff", kUtf16},

    {4, "ORTM", "in ONNX Runtime's own format; give the .onnx file that it came from"},
    {4, "\0\0\0\0{\""sv,
     "a safetensors file, which has weights but no graph; export the network to ONNX"},
    {257, "ustar", "a tar archive; unpack it first"},
});

// Every ONNX file has control characters among its first field tags.
bool LooksLikeText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 256), [](unsigned char letter) {
    return absl::ascii_iscntrl(letter) && !absl::ascii_isspace(letter);
  });
}

std::string_view SkipPreamble(std::string_view text) {
  return absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
}

absl::StatusOr<ModelFormat> DetectTextFormat(std::string_view text) {
  if (text.empty()) return InvalidError("the file is empty");
  if (IsGitLfsPointer(text)) {
    return InvalidError("this is a Git LFS pointer, not the model; fetch it with 'git lfs pull'");
  }
  const std::string_view first_field =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(text, "<"));
  if (first_field.starts_with("ir_version")) {
    return InvalidError("this is ONNX written as text; save it in binary with onnx.save");
  }
  if (text.starts_with("<")) {
    return InvalidError("this is an HTML or XML page, not a model; download the raw file instead");
  }
  if (text.starts_with("{")) return InvalidError("this is JSON, not ONNX or Relay text");
  if (!absl::StrContains(text, "def") && !absl::StrContains(text, "fn") &&
      !text.starts_with("type ") && !text.starts_with("#[")) {
    return InvalidError("this is text, but it defines no Relay function; give ONNX or Relay text");
  }
  return ModelFormat::kRelayText;
}

}  // namespace

bool IsGitLfsPointer(std::string_view bytes) {
  const std::string_view text = SkipPreamble(bytes.substr(0, 1024));
  return text.starts_with("version ") && absl::StrContains(text, "oid sha256:");
}

absl::StatusOr<ModelFormat> DetectModelFormat(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4")) return ModelFormat::kPyTorch;
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3") return ModelFormat::kTflite;
  // Writers of ONNX start with ir_version, whose tag is this byte.
  const bool starts_as_onnx = bytes.starts_with('\x08');
  for (const auto& [offset, magic, explanation] : kSignatures) {
    if (offset > bytes.size() || !bytes.substr(offset).starts_with(magic)) continue;
    // Past the first few bytes, a model's own names could spell anything.
    if (offset > 4 && (starts_as_onnx || LooksLikeText(bytes))) continue;
    return InvalidError("this is ", explanation);
  }
  if (starts_as_onnx) return ModelFormat::kOnnx;
  if (LooksLikeText(bytes)) return DetectTextFormat(SkipPreamble(bytes));
  return InvalidError("this is no ONNX, PyTorch or TFLite model, nor Relay text");
}

}  // namespace hone::frontend
