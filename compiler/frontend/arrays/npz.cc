#include "compiler/frontend/arrays/npz.h"

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/arrays/npy.h"
#include "compiler/frontend/arrays/zip_reader.h"
#include "miniz/miniz.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

constexpr std::string_view kSuffix = ".npy";

absl::StatusOr<std::vector<NamedArray>> ReadArchive(const FileContents& file) {
  HONE_ASSIGN_OR_RETURN(ZipReader zip, ZipReader::Open(file));
  std::vector<NamedArray> arrays;
  std::set<std::string> names;
  for (size_t number = 0; number < zip.names().size(); ++number) {
    if (zip.names()[number].ends_with('/')) continue;
    std::string name(absl::StripSuffix(zip.names()[number], kSuffix));
    const std::string place = absl::StrCat("array '", absl::Utf8SafeCEscape(name), "'");
    if (!names.insert(name).second) return InvalidError(place, " is in the archive twice");
    const absl::StatusOr<FileContents> entry = zip.Read(number);
    absl::StatusOr<Array> array =
        entry.ok() ? ParseNpy(entry->bytes, entry->owner) : entry.status();
    if (!array.ok()) return At(place, array.status());
    arrays.push_back({std::move(name), *std::move(array)});
  }
  return arrays;
}

// Little-endian, each as wide as its type.
template <typename... Integers>
std::string Pack(Integers... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  return bytes;
}

// Stored entries in Zip64 form, as PKWARE's APPNOTE.TXT lays out. miniz's writer will not do: it
// refuses a name that starts with a slash, as those from PyTorch's exporter do.
class ZipWriter {
 public:
  explicit ZipWriter(OutputFile& file) : file_(file) {}

  absl::Status Add(const std::string& name, std::string_view header, std::string_view data) {
    if (name.size() > UINT16_MAX) return UnsupportedError("an array's name is too long for .npz");
    const auto crc = static_cast<uint32_t>(Crc(Crc(MZ_CRC32_INIT, header), data));
    const uint64_t size = header.size() + data.size();
    const uint64_t offset = file_.size();
    const std::string fields = Pack(kVersion, kUtf8Names, /*stored*/ U16{0}, /*midnight*/ U16{0},
                                    kEarliestDate, crc, kSee64, kSee64, U16(name.size()));
    directory_ +=
        absl::StrCat("PK\1\2", Pack(kVersion), fields,
                     Pack(/*extra bytes*/ U16{28}, /*comment bytes*/ U16{0}, /*disk*/ U16{0},
                          /*attributes*/ U16{0}, uint32_t{0}, /*offset*/ kSee64),
                     name, Pack(kZip64Extra, U16{24}, size, size, offset));
    ++count_;
    HONE_RETURN_IF_ERROR(
        file_.Append(absl::StrCat("PK\3\4", fields, Pack(/*extra bytes*/ U16{20}), name,
                                  Pack(kZip64Extra, U16{16}, size, size), header)));
    return file_.Append(data);
  }

  absl::Status Finish() {
    // NumPy knows an empty archive by this record at its very start.
    if (count_ == 0) return file_.Append("PK\5\6" + std::string(18, '\0'));
    const uint64_t start = file_.size();
    const uint64_t size = directory_.size();
    return file_.Append(absl::StrCat(
        directory_, "PK\6\6",
        Pack(/*bytes to come*/ uint64_t{44}, kVersion, kVersion, /*disks*/ uint64_t{0}, count_,
             count_, size, start),
        "PK\6\7", Pack(/*disk*/ uint32_t{0}, start + size, /*disks*/ uint32_t{1}), "PK\5\6",
        Pack(/*disks*/ uint32_t{0}, /*counts*/ kSee64, kSee64, kSee64, /*comment bytes*/ U16{0})));
  }

 private:
  using U16 = uint16_t;
  static constexpr U16 kVersion = 45;
  static constexpr U16 kUtf8Names = 0x800;
  static constexpr U16 kEarliestDate = 0x21;  // 1980-01-01.
  static constexpr U16 kZip64Extra = 1;
  static constexpr uint32_t kSee64 = UINT32_MAX;  // The value is in a Zip64 field.

  static mz_ulong Crc(mz_ulong crc, std::string_view bytes) {
    if (bytes.empty()) return crc;
    return mz_crc32(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }

  OutputFile& file_;
  std::string directory_;
  uint64_t count_ = 0;
};

Array WidenBFloat16(const Array& array) {
  if (array.type() != DType::kBFloat16) return array;
  Array wide(DType::kFloat32, array.shape());
  for (int64_t i = 0, size = array.size(); i < size; ++i) wide.SetFloat(i, array.GetFloat(i));
  return wide;
}

}  // namespace

absl::StatusOr<std::vector<NamedArray>> ReadArrays(const FileContents& file) {
  if (file.bytes.starts_with("PK")) return ReadArchive(file);
  if (file.bytes.empty()) return InvalidError("the file is empty");
  if (file.bytes.starts_with("version https://git-lfs")) {
    return InvalidError("this is a Git LFS pointer; fetch the file with `git lfs pull`");
  }
  if (!file.bytes.starts_with(kNpyMagic)) {
    return InvalidError("not an .npz or .npy file; save the arrays with numpy.savez");
  }
  HONE_ASSIGN_OR_RETURN(Array array, ParseNpy(file.bytes, file.owner));
  return std::vector<NamedArray>{{"", std::move(array)}};
}

absl::StatusOr<std::vector<NamedArray>> ReadNpz(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  absl::StatusOr<std::vector<NamedArray>> arrays = ReadArrays(file);
  if (!arrays.ok()) return At(path, arrays.status());
  return arrays;
}

absl::Status WriteNpz(std::span<const NamedArray> arrays, OutputFile& file) {
  ZipWriter zip(file);
  for (const NamedArray& named : arrays) {
    const Array array = WidenBFloat16(named.array);
    HONE_RETURN_IF_ERROR(zip.Add(
        absl::StrCat(named.name, kSuffix), NpyHeader(array),
        {reinterpret_cast<const char*>(array.data()), static_cast<size_t>(array.byte_size())}));
  }
  return zip.Finish();
}

}  // namespace hone::frontend
