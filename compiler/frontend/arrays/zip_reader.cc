#include "compiler/frontend/arrays/zip_reader.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "compiler/tensor/array.h"
#include "miniz/miniz.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

constexpr uint64_t kMaxDeflateRatio = 1032;

absl::Status DamagedZip(mz_zip_error error) {
  return InvalidError("the archive is damaged or truncated (", mz_zip_get_error_string(error), ")");
}

// The bytes of an entry that is not compressed, if they are all there and aligned.
std::optional<std::string_view> InPlace(std::string_view file,
                                        const mz_zip_archive_file_stat& entry) {
  // The local header ends in the lengths of the two fields that follow it.
  constexpr uint64_t kHeaderBytes = 30;
  constexpr uint64_t kWidestElement = 8;
  if (entry.m_method != 0 ||
      entry.m_local_header_ofs > file.size() - std::min(file.size(), kHeaderBytes))
    return std::nullopt;
  std::array<uint16_t, 2> lengths = {};
  const uint64_t end = entry.m_local_header_ofs + kHeaderBytes;
  std::memcpy(lengths.data(), &file[end - sizeof(lengths)], sizeof(lengths));
  const uint64_t start = end + lengths[0] + lengths[1];
  if (start > file.size() || entry.m_uncomp_size > file.size() - start ||
      start % kWidestElement != 0)
    return std::nullopt;
  return file.substr(start, entry.m_uncomp_size);
}

}  // namespace

struct ZipReader::Archive {
  ~Archive() { mz_zip_reader_end(&zip); }

  mz_zip_archive zip = {};
};

absl::StatusOr<ZipReader> ZipReader::Open(const FileContents& file) {
  ZipReader reader;
  reader.archive_ = std::make_shared<Archive>();
  reader.file_ = file;
  reader.budget_ = std::min<uint64_t>(file.bytes.size() * kMaxDeflateRatio,
                                      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  mz_zip_archive* zip = &reader.archive_->zip;
  if (!mz_zip_reader_init_mem(zip, file.bytes.data(), file.bytes.size(), 0))
    return DamagedZip(mz_zip_get_last_error(zip));
  for (mz_uint number = 0; number < mz_zip_reader_get_num_files(zip); ++number) {
    std::string name(mz_zip_reader_get_filename(zip, number, nullptr, 0), '\0');
    mz_zip_reader_get_filename(zip, number, name.data(), name.size());
    reader.names_.push_back(name.substr(0, name.find('\0')));
  }
  return reader;
}

absl::StatusOr<FileContents> ZipReader::Read(size_t number) {
  mz_zip_archive* zip = &archive_->zip;
  mz_zip_archive_file_stat entry;
  if (!mz_zip_reader_file_stat(zip, number, &entry)) return DamagedZip(mz_zip_get_last_error(zip));
  if (!entry.m_is_supported)
    return UnsupportedError(
        "it is encrypted or packed by another method than deflate; save it again");
  if (entry.m_uncomp_size > budget_) {
    return InvalidError("it claims ", entry.m_uncomp_size,
                        " bytes, more than the file or this machine's memory can hold");
  }
  budget_ -= entry.m_uncomp_size;
  if (const std::optional<std::string_view> bytes = InPlace(file_.bytes, entry)) {
    const auto* start = reinterpret_cast<const unsigned char*>(bytes->data());
    // PyTorch can be told to leave the checksums 0.
    if (entry.m_crc32 != 0 && mz_crc32(MZ_CRC32_INIT, start, bytes->size()) != entry.m_crc32)
      return DamagedZip(MZ_ZIP_CRC_CHECK_FAILED);
    return FileContents{*bytes, file_.owner};
  }
  const auto copy = std::make_shared<Array>(DType::kUInt8, Shape(1, entry.m_uncomp_size));
  if (!mz_zip_reader_extract_to_mem(zip, number, copy->mutable_data(), entry.m_uncomp_size, 0))
    return DamagedZip(mz_zip_get_last_error(zip));
  return FileContents{{reinterpret_cast<const char*>(copy->data()), entry.m_uncomp_size}, copy};
}

}  // namespace hone::frontend
