#include "compiler/codegen/link/exports.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/Binary.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/raw_ostream.h"
#include "runtime/bundle.h"
#include "support/status.h"

namespace hone::codegen {

absl::StatusOr<std::string> ExportBundle(const std::string& object, std::string_view name) {
  namespace objcopy = llvm::objcopy;
  objcopy::ConfigManager settings;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver strings(memory);
  for (const char* function : {"_run", "_run_parallel"}) {
    const llvm::StringRef symbol = strings.save(absl::StrCat(runtime::kBundlePrefix, function));
    settings.Common.SymbolsToRename[symbol] = strings.save(absl::StrCat(name, function));
    llvm::cantFail(settings.Common.SymbolsToKeepGlobal.addMatcher(objcopy::NameOrPattern::create(
        symbol, objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  }
  auto binary = llvm::object::createBinary(llvm::MemoryBufferRef(object, "bundle.o"));
  if (!binary) return BugError("cannot read a bundle: ", llvm::toString(binary.takeError()));
  std::string result;
  llvm::raw_string_ostream stream(result);
  if (llvm::Error error = objcopy::executeObjcopyOnBinary(settings, **binary, stream))
    return BugError("cannot rename a bundle's symbols: ", llvm::toString(std::move(error)));
  return result;
}

}  // namespace hone::codegen
