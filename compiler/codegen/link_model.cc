#include "compiler/codegen/link_model.h"

#include <elf.h>

#include <cstring>

#include "compiler/codegen/link.h"
#include "compiler/codegen/link_program.h"
#include "runtime/system.h"
#include "support/status.h"

namespace hone {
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

absl::Status WriteWeights(const ModelImage& image, int64_t start, OutputFile& file) {
  // The last byte first, so that the file is whole even if the weights end in a gap.
  HONE_RETURN_IF_ERROR(file.WriteAt(start + image.weight_bytes - 1, std::string_view("\0", 1)));
  if (!image.write_weights) return absl::OkStatus();
  return image.write_weights([&](int64_t offset, std::string_view bytes) {
    if (offset < 0 || std::ssize(bytes) > image.weight_bytes - offset) {
      return BugError(bytes.size(), " bytes at ", offset, " are outside weights of ",
                      image.weight_bytes);
    }
    return file.WriteAt(start + offset, bytes);
  });
}

}  // namespace

absl::Status WriteModel(const ModelImage& image, OutputFile& file) {
  std::vector<std::string> objects = image.objects;
  HONE_ASSIGN_OR_RETURN(objects.emplace_back(), ProgramObject(image));
  HONE_ASSIGN_OR_RETURN(std::string library, LinkWithRuntime(objects));
  if (image.weight_bytes == 0) return file.Append(library);
  HONE_ASSIGN_OR_RETURN(const int64_t start, MakeRoomForWeights(library, image.weight_bytes));
  HONE_RETURN_IF_ERROR(file.Append(library));
  return WriteWeights(image, start, file);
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

}  // namespace hone
