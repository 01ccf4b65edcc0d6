#include "compiler/codegen/link/model.h"

#include <elf.h>

#include <cstring>
#include <optional>
#include <utility>

#include "compiler/codegen/link/link.h"
#include "compiler/codegen/link/program.h"
#include "runtime/system.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

// Calls `edit` on each entry of one of an ELF file's tables.
template <typename Entry, typename Edit>
void EditTable(std::string& file, size_t start, size_t count, Edit edit) {
  for (size_t i = 0; i < count; ++i) {
    char* place = file.data() + start + i * sizeof(Entry);
    Entry entry;
    std::memcpy(&entry, place, sizeof(Entry));
    edit(entry);
    std::memcpy(place, &entry, sizeof(Entry));
  }
}

// Points the placeholder of runtime/weights.S, which is the last segment, at `bytes` past the end
// of the library. Returns their offset. Its section moves too, or `strip` would drop the weights.
absl::StatusOr<int64_t> MakeRoomForWeights(std::string& library, size_t bytes) {
  Elf64_Ehdr header;
  std::memcpy(&header, library.data(), sizeof(header));
  Elf64_Phdr last = {};
  EditTable<Elf64_Phdr>(library, header.e_phoff, header.e_phnum, [&](const Elf64_Phdr& segment) {
    if (segment.p_type == PT_LOAD) last = segment;
  });
  if (last.p_memsz != 1 || last.p_flags != PF_R || last.p_vaddr % runtime::kHugePageBytes != 0) {
    return BugError("the linker did not give the weights the last segment");
  }

  // Weights too few to fill a huge page are not worth the padding.
  const size_t page =
      header.e_machine == EM_AARCH64 ? runtime::kLargestArmPageBytes : runtime::kPageBytes;
  const size_t alignment = bytes < runtime::kHugePageBytes ? page : runtime::kHugePageBytes;
  const size_t offset = runtime::RoundUp(library.size(), alignment);
  EditTable<Elf64_Phdr>(library, header.e_phoff, header.e_phnum, [&](Elf64_Phdr& segment) {
    if (segment.p_type != PT_LOAD || segment.p_vaddr != last.p_vaddr) return;
    segment.p_offset = offset;
    segment.p_filesz = segment.p_memsz = bytes;
    segment.p_align = alignment;
  });
  EditTable<Elf64_Shdr>(library, header.e_shoff, header.e_shnum, [&](Elf64_Shdr& section) {
    if (section.sh_addr != last.p_vaddr) return;
    section.sh_offset = offset;
    section.sh_size = bytes;
    section.sh_addralign = alignment;
  });
  return offset;
}

// The same in an object file, which has only sections.
absl::StatusOr<int64_t> MakeRoomInObject(std::string& object, size_t bytes) {
  Elf64_Ehdr header;
  std::memcpy(&header, object.data(), sizeof(header));
  const char* names = nullptr;
  EditTable<Elf64_Shdr>(object, header.e_shoff + header.e_shstrndx * sizeof(Elf64_Shdr), 1,
                        [&](const Elf64_Shdr& table) { names = object.data() + table.sh_offset; });
  std::optional<size_t> offset;
  EditTable<Elf64_Shdr>(object, header.e_shoff, header.e_shnum, [&](Elf64_Shdr& section) {
    if (names + section.sh_name != std::string_view(".hone.weights")) return;
    offset = section.sh_offset = runtime::RoundUp(object.size(), runtime::kCacheLineBytes);
    section.sh_size = bytes;
    section.sh_addralign = runtime::kCacheLineBytes;
  });
  if (!offset) return BugError("the linker dropped the weights' section");
  return *offset;
}

absl::Status WriteWithWeights(std::string linked, decltype(MakeRoomForWeights) make_room,
                              std::span<const ModelImage> images, OutputFile& file) {
  const std::vector<int64_t> offsets = WeightOffsets(images);
  if (offsets.back() == 0) return file.Append(linked);
  HONE_ASSIGN_OR_RETURN(const int64_t start, make_room(linked, offsets.back()));
  HONE_RETURN_IF_ERROR(file.Append(linked));
  // The last byte first, so that the file is whole even if the weights end in a gap.
  HONE_RETURN_IF_ERROR(file.WriteAt(start + offsets.back() - 1, std::string_view("\0", 1)));
  for (size_t i = 0; i < images.size(); ++i) {
    const ModelImage& image = images[i];
    if (image.weight_bytes == 0 || !image.write_weights) continue;
    HONE_RETURN_IF_ERROR(image.write_weights([&](int64_t offset, std::string_view bytes) {
      if (offset < 0 || std::ssize(bytes) > image.weight_bytes - offset) {
        return BugError(bytes.size(), " bytes at ", offset, " are outside weights of ",
                        image.weight_bytes);
      }
      return file.WriteAt(start + offsets[i] + offset, bytes);
    }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteModel(const ModelImage& image, OutputFile& file) {
  return WriteModel({&image, 1}, file);
}

absl::Status WriteModel(std::span<const ModelImage> images, OutputFile& file) {
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> objects, ProgramObjects(images));
  HONE_ASSIGN_OR_RETURN(std::string library, LinkWithRuntime(objects));
  return WriteWithWeights(std::move(library), MakeRoomForWeights, images, file);
}

absl::Status WriteBundle(std::span<const ModelImage> images, std::string_view name,
                         OutputFile& file) {
  // They lie between a program's code and its data, which must be within 2 GiB of each other.
  constexpr int64_t kMostWeightBytes = int64_t{3} << 29U;
  if (const int64_t bytes = WeightOffsets(images).back(); bytes > kMostWeightBytes) {
    return UnsupportedError("a bundle holds up to 1.5 GiB of weights, not ", bytes,
                            " bytes; compile a library instead");
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> objects, ProgramObjects(images));
  HONE_ASSIGN_OR_RETURN(std::string object, LinkBundle(objects, name));
  return WriteWithWeights(std::move(object), MakeRoomInObject, images, file);
}

HoneDataType ToApiType(DType type) {
  uint8_t code = HONE_FLOAT;
  if (type == DType::kBool) code = HONE_BOOL;
  if (type == DType::kBFloat16) code = HONE_BFLOAT;
  if (IsInteger(type)) code = IsSigned(type) ? HONE_INT : HONE_UINT;
  return {code, static_cast<uint8_t>(8 * ByteWidth(type)), 1};
}

std::optional<DType> FromApiType(HoneDataType type) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const HoneDataType candidate = ToApiType(static_cast<DType>(i));
    if (candidate.code == type.code && candidate.bits == type.bits && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace hone::codegen
