#include "compiler/codegen/link/tar.h"

#include "llvm/Support/TarWriter.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::codegen {

absl::StatusOr<std::string> PackTar(std::span<const TarMember> members) {
  HONE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::InMemory(""));
  auto writer = llvm::TarWriter::create(file.Path(), ".");
  if (!writer) return BugError("cannot write a tar file: ", llvm::toString(writer.takeError()));
  for (const auto& [path, contents] : members) (*writer)->append(path, contents);
  HONE_ASSIGN_OR_RETURN(const FileContents packed, ReadFile(file.Path()));
  return std::string(packed.bytes);
}

}  // namespace hone::codegen
