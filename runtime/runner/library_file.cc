#include "runtime/runner/library_file.h"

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

namespace hone {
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

std::optional<uint32_t> FindApiVersion(std::string_view notes) {
  constexpr runtime::ModelNote kOurs;
  uint64_t offset = 0;
  while (const auto note = ReadAt<runtime::ModelNote>(notes, offset)) {
    if (std::memcmp(&*note, &kOurs, offsetof(runtime::ModelNote, api_version)) == 0) {
      return note->api_version;
    }
    offset += sizeof(Elf64_Nhdr) + runtime::RoundUp(note->owner_bytes, 4) +
              runtime::RoundUp(note->content_bytes, 4);
  }
  return std::nullopt;
}

// A path to `file` that this process has not used before: a count, spelled in "./" and "/".
std::string UniquePath(const Descriptor& file) {
  static std::atomic<uint64_t> count = 0;
  std::string path = "/";
  for (uint64_t bits = ++count; bits != 0; bits /= 2) path += bits % 2 == 1 ? "./" : "/";
  return path + file.Path();
}

}  // namespace

absl::Status CheckModelFile(std::string_view bytes) {
  absl::Status foreign = InvalidError("not a model that hone compiled");
  absl::Status truncated = InvalidError("the file is truncated; copy or compile it again");
  if (bytes.empty()) return InvalidError("the file is empty");
  if (!bytes.starts_with(ELFMAG)) return foreign;
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header) return truncated;
  if (header->e_type != ET_DYN || header->e_phentsize != sizeof(Elf64_Phdr)) return foreign;

  std::optional<uint32_t> version;
  for (size_t i = 0; i < header->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(bytes, header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment || !Holds(bytes, segment->p_offset, segment->p_filesz)) return truncated;
    if (segment->p_type == PT_NOTE && !version) {
      version = FindApiVersion(bytes.substr(segment->p_offset, segment->p_filesz));
    }
  }
  if (!version) return foreign;
  if (*version != HONE_API_VERSION) {
    return UnsupportedError("the model has version ", *version, " of the API, but this hone runs ",
                            "version ", HONE_API_VERSION, "; compile it again");
  }
  if (header->e_machine != kOwnMachine) {
    return UnsupportedError("the model is for ",
                            header->e_machine == EM_AARCH64 ? "AArch64" : "another architecture",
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

}  // namespace hone
