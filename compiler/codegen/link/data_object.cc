#include "compiler/codegen/link/data_object.h"

#include <elf.h>

#include <array>
#include <cstdint>

#include "runtime/note.h"

namespace hone::codegen {
namespace {

constexpr size_t kAlignment = 8;
constexpr size_t kNoteAlignment = 4;

enum Section : uint16_t { kNull, kData, kNotes, kRelocations, kSymbols, kStrings, kSectionCount };

size_t AppendAligned(std::string& file, std::string_view bytes) {
  file.resize((file.size() + kAlignment - 1) / kAlignment * kAlignment);
  file += bytes;
  return file.size() - bytes.size();
}

}  // namespace

size_t DataObject::AddBytes(std::string_view bytes) { return AppendAligned(data_, bytes); }

void DataObject::AddNote(uint32_t type, std::string_view content) {
  const runtime::ModelNote note = {.content_bytes = static_cast<uint32_t>(content.size()),
                                   .type = type};
  notes_ +=
      BytesOf<runtime::ModelNote>({&note, 1}).substr(0, offsetof(runtime::ModelNote, api_version));
  notes_.append(content).append(-content.size() % kNoteAlignment, '\0');
}

std::string DataObject::Finish(std::string_view symbol, size_t place,
                               Architecture architecture) const {
  const bool is_arm = architecture == Architecture::kArm64;
  std::string strings(1, '\0');
  const auto add_name = [&](std::string_view name) {
    const auto offset = static_cast<uint32_t>(strings.size());
    strings.append(name).push_back('\0');
    return offset;
  };

  constexpr uint32_t kDataSymbol = 1;
  constexpr uint32_t kFirstGlobalSymbol = 2;
  std::vector<Elf64_Sym> symbols = {
      {},
      {0, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), STV_DEFAULT, kData, 0, 0},
      {add_name(symbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_HIDDEN, kData, place, 0},
  };
  std::vector<Elf64_Rela> relocations;
  for (const Pointer& pointer : pointers_) {
    uint64_t base = kDataSymbol;
    if (!pointer.symbol.empty()) {
      base = symbols.size();
      symbols.push_back({add_name(pointer.symbol), ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE),
                         STV_DEFAULT, SHN_UNDEF, 0, 0});
    }
    relocations.push_back({pointer.place,
                           ELF64_R_INFO(base, is_arm ? R_AARCH64_ABS64 : R_X86_64_64),
                           static_cast<int64_t>(pointer.target)});
  }

  std::array<Elf64_Shdr, kSectionCount> sections = {};
  sections[kData] = {.sh_name = add_name(".data.rel.ro"),
                     .sh_type = SHT_PROGBITS,
                     .sh_flags = SHF_ALLOC | SHF_WRITE};
  sections[kNotes] = {
      .sh_name = add_name(".note.hone"), .sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC};
  sections[kRelocations] = {.sh_name = add_name(".rela.data.rel.ro"),
                            .sh_type = SHT_RELA,
                            .sh_link = kSymbols,
                            .sh_info = kData,
                            .sh_entsize = sizeof(Elf64_Rela)};
  sections[kSymbols] = {.sh_name = add_name(".symtab"),
                        .sh_type = SHT_SYMTAB,
                        .sh_link = kStrings,
                        .sh_info = kFirstGlobalSymbol,
                        .sh_entsize = sizeof(Elf64_Sym)};
  sections[kStrings] = {.sh_name = add_name(".strtab"), .sh_type = SHT_STRTAB};

  std::string file(sizeof(Elf64_Ehdr), '\0');
  const auto fill = [&](Section section, std::string_view bytes) {
    sections[section].sh_offset = AppendAligned(file, bytes);
    sections[section].sh_size = bytes.size();
    sections[section].sh_addralign = kAlignment;
  };
  fill(kData, data_);
  fill(kNotes, notes_);
  sections[kNotes].sh_addralign = kNoteAlignment;
  fill(kRelocations, BytesOf<Elf64_Rela>(relocations));
  fill(kSymbols, BytesOf<Elf64_Sym>(symbols));
  fill(kStrings, strings);

  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = static_cast<Elf64_Half>(is_arm ? EM_AARCH64 : EM_X86_64),
      .e_version = EV_CURRENT,
      .e_shoff = AppendAligned(file, BytesOf<Elf64_Shdr>(sections)),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = kSectionCount,
      .e_shstrndx = kStrings,
  };
  return file.replace(0, sizeof(header), BytesOf<Elf64_Ehdr>({&header, 1}));
}

}  // namespace hone::codegen
