#include "compiler/codegen/link/link.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <functional>
#include <future>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "compiler/codegen/link/exports.h"
#include "lld/Common/Driver.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/raw_ostream.h"
#include "runtime/bundle.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

LLD_HAS_DRIVER(elf)

// From inputs.S.
extern "C" const char hone_arm_builtins_begin[], hone_arm_builtins_end[];
extern "C" const char hone_arm_libc_stub_begin[], hone_arm_libc_stub_end[];
extern "C" const char hone_arm_libdl_stub_begin[], hone_arm_libdl_stub_end[];
extern "C" const char hone_arm_runtime_begin[], hone_arm_runtime_end[];
extern "C" const char hone_builtins_begin[], hone_builtins_end[];
extern "C" const char hone_libc_stub_begin[], hone_libc_stub_end[];
extern "C" const char hone_libdl_stub_begin[], hone_libdl_stub_end[];
extern "C" const char hone_model_script_begin[], hone_model_script_end[];
extern "C" const char hone_runtime_begin[], hone_runtime_end[];

namespace hone::codegen {
namespace {

struct LinkInputs {
  std::string_view builtins;
  std::string_view libc_stub;
  std::string_view libdl_stub;
  std::string_view runtime;
};

// For the architecture of the objects, which are ELF files.
LinkInputs InputsFor(std::span<const std::string> objects) {
  Elf64_Ehdr header = {};
  if (!objects.empty()) objects[0].copy(reinterpret_cast<char*>(&header), sizeof(header));
  if (header.e_machine == EM_AARCH64) {
    return {{hone_arm_builtins_begin, hone_arm_builtins_end},
            {hone_arm_libc_stub_begin, hone_arm_libc_stub_end},
            {hone_arm_libdl_stub_begin, hone_arm_libdl_stub_end},
            {hone_arm_runtime_begin, hone_arm_runtime_end}};
  }
  return {{hone_builtins_begin, hone_builtins_end},
          {hone_libc_stub_begin, hone_libc_stub_end},
          {hone_libdl_stub_begin, hone_libdl_stub_end},
          {hone_runtime_begin, hone_runtime_end}};
}

// lld keeps global state: one call at a time, and none after it has failed to clean up.
absl::Status CallLld(llvm::ArrayRef<const char*> arguments) {
  static std::mutex mutex;
  static bool usable = true;
  const std::lock_guard lock(mutex);
  if (!usable) return BugError("the linker cannot run again after an earlier failure");
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  usable = result.canRunAgain;
  if (result.retCode == 0) return absl::OkStatus();
  return BugError("cannot link: ", absl::StripAsciiWhitespace(messages));
}

// A command line whose inputs are in memory, and whose output is a pipe. lld maps any regular file,
// and would die of SIGBUS if its disk were full.
class Link {
 public:
  void AddOptions(std::initializer_list<const char*> options) {
    arguments_.insert(arguments_.end(), options.begin(), options.end());
  }

  absl::Status AddFile(std::string_view bytes) {
    HONE_ASSIGN_OR_RETURN(files_.emplace_back(), Descriptor::InMemory(bytes));
    arguments_.push_back(files_.back().Path());
    return absl::OkStatus();
  }

  absl::Status AddWholeArchive(std::string_view bytes) {
    AddOptions({"--whole-archive"});
    HONE_RETURN_IF_ERROR(AddFile(bytes));
    AddOptions({"--no-whole-archive"});
    return absl::OkStatus();
  }

  // As one archive, since a model may have more kernels than a process may have open files.
  absl::Status AddObjects(std::span<const std::string> objects) {
    std::vector<llvm::NewArchiveMember> members;
    for (const std::string& object : objects) {
      members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
    }
    auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                              llvm::object::Archive::K_GNU,
                                              /*Deterministic=*/true, /*Thin=*/false);
    if (!archive) return BugError("cannot link: ", llvm::toString(archive.takeError()));
    return AddWholeArchive((*archive)->getBuffer());
  }

  absl::StatusOr<std::string> MakeLibrary(const LinkInputs& inputs) {
    AddOptions({"-shared", "-zdefs", "-znow", "-Bsymbolic", "--hash-style=gnu", "--eh-frame-hdr"});
    HONE_RETURN_IF_ERROR(AddFile(inputs.builtins));
    HONE_RETURN_IF_ERROR(AddFile(inputs.libc_stub));
    return Run();
  }

  absl::StatusOr<std::string> Run() {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot link");
    const Descriptor reading(ends[0]);
    std::optional<Descriptor> writing(ends[1]);
    AddOptions({"-o", writing->Path().c_str()});
    std::vector<const char*> arguments;
    for (const std::string& argument : arguments_) arguments.push_back(argument.c_str());
    auto linked = std::async(std::launch::async, ReadStream, std::cref(reading), "lld's output");
    const absl::Status status = CallLld(arguments);
    writing.reset();
    HONE_RETURN_IF_ERROR(status);
    HONE_ASSIGN_OR_RETURN(const FileContents output, linked.get());
    return std::string(output.bytes);
  }

 private:
  // lld's own threads would hang a forked child.
  std::vector<std::string> arguments_ = {"ld.lld", "--threads=1"};
  std::vector<Descriptor> files_;
};

}  // namespace

absl::StatusOr<std::string> LinkKernels(std::span<const std::string> objects) {
  Link link;
  link.AddOptions({"--strip-all"});
  HONE_RETURN_IF_ERROR(link.AddObjects(objects));
  return link.MakeLibrary(InputsFor(objects));
}

absl::StatusOr<std::string> LinkWithRuntime(std::span<const std::string> objects) {
  Link link;
  // The symbol table stays, so that profilers can name kernels.
  link.AddOptions({"--gc-sections", "--strip-debug"});
  HONE_RETURN_IF_ERROR(link.AddObjects(objects));
  HONE_RETURN_IF_ERROR(link.AddWholeArchive(InputsFor(objects).runtime));
  HONE_RETURN_IF_ERROR(link.AddFile({hone_model_script_begin, hone_model_script_end}));
  link.AddOptions({"--as-needed"});
  HONE_RETURN_IF_ERROR(link.AddFile(InputsFor(objects).libdl_stub));
  link.AddOptions({"--no-as-needed"});
  return link.MakeLibrary(InputsFor(objects));
}

absl::StatusOr<std::string> LinkBundle(std::span<const std::string> objects,
                                       std::string_view name) {
  Link link;
  const std::string entry = absl::StrCat("--undefined=", runtime::kBundlePrefix, "_run");
  // A later link would drop one bundle's groups for another's, whose symbols are local.
  link.AddOptions({"--relocatable", "--force-group-allocation", "--strip-debug", entry.c_str()});
  HONE_RETURN_IF_ERROR(link.AddObjects(objects));
  HONE_RETURN_IF_ERROR(link.AddFile(InputsFor(objects).runtime));
  HONE_RETURN_IF_ERROR(link.AddFile(InputsFor(objects).builtins));
  HONE_ASSIGN_OR_RETURN(const std::string object, link.Run());
  return ExportBundle(object, name);
}

}  // namespace hone::codegen
