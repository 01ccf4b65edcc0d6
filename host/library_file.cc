#include "host/library_file.h"

#include <dlfcn.h>
#include <elf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/note.h"
#include "runtime/system.h"
#include "support/status.h"

namespace hone::host {
namespace {

#if defined(__aarch64__)
constexpr int kOwnMachine = EM_AARCH64;
#else
constexpr int kOwnMachine = EM_X86_64;
#endif

bool Holds(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

template <typename T>
std::optional<T> ReadAt(std::string_view bytes, uint64_t offset) {
  if (!Holds(bytes, offset, sizeof(T))) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// The content of hone's note of this type, or nothing.
std::string_view FindNote(std::string_view notes, uint32_t type) {
  constexpr runtime::ModelNote kOurs;
  uint64_t offset = 0;
  while (const auto note = ReadAt<runtime::ModelNote>(notes, offset)) {
    offset += sizeof(Elf64_Nhdr) + runtime::RoundUp(note->owner_bytes, 4);
    if (note->owner_bytes == kOurs.owner_bytes && note->owner == kOurs.owner && note->type == type)
      return notes.substr(offset, note->content_bytes);
    offset += runtime::RoundUp(note->content_bytes, 4);
  }
  return {};
}

// A path to `file` that this process has not used before: a count, spelled in "./" and "/".
std::string UniquePath(const Descriptor& file) {
  static std::atomic<uint64_t> count = 0;
  std::string path = "/";
  for (uint64_t bits = ++count; bits != 0; bits /= 2) path += bits % 2 == 1 ? "./" : "/";
  return path + file.Path();
}

}  // namespace

absl::StatusOr<ModelFileNotes> ReadModelNotes(std::string_view bytes) {
  absl::Status foreign = InvalidError("not a model that hone compiled");
  absl::Status truncated = InvalidError("the file is truncated; copy or compile it again");
  if (bytes.empty()) return InvalidError("the file is empty");
  if (!bytes.starts_with(ELFMAG)) return foreign;
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header) return truncated;
  if (header->e_type != ET_DYN || header->e_phentsize != sizeof(Elf64_Phdr)) return foreign;

  std::optional<uint32_t> version;
  std::string_view manifest;
  for (size_t i = 0; i < header->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(bytes, header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment || !Holds(bytes, segment->p_offset, segment->p_filesz)) return truncated;
    if (segment->p_type != PT_NOTE) continue;
    const std::string_view notes = bytes.substr(segment->p_offset, segment->p_filesz);
    if (!version) version = ReadAt<uint32_t>(FindNote(notes, runtime::kApiVersionNote), 0);
    if (manifest.empty()) manifest = FindNote(notes, runtime::kManifestNote);
  }
  if (!version) return foreign;
  return ModelFileNotes{*version, header->e_machine, manifest};
}

absl::Status CheckModelFile(std::string_view bytes) {
  HONE_ASSIGN_OR_RETURN(const ModelFileNotes notes, ReadModelNotes(bytes));
  if (notes.api_version != HONE_API_VERSION) {
    return UnsupportedError("the model has version ", notes.api_version,
                            " of the API, but this hone runs ", "version ", HONE_API_VERSION,
                            "; compile it again");
  }
  if (notes.machine != kOwnMachine) {
    return UnsupportedError("the model is for ",
                            notes.machine == EM_AARCH64 ? "AArch64" : "another architecture",
                            "; run it on such a machine, as with --device");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> OpenLibrary(const Descriptor& file) {
  const std::string path = UniquePath(file);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return InvalidError("cannot load the library: ", absl::StripPrefix(dlerror(), path + ": "));
  }
  return std::shared_ptr<void>(handle, dlclose);
}

}  // namespace hone::host
