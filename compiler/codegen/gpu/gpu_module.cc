#include "compiler/codegen/gpu/gpu_module.h"

#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

// The part of nvrtc.h that hone uses. Each function returns 0 on success.
struct Nvrtc {
  template <typename Function>
  Function* Find(const char* name) {
    void* function = dlsym(library, name);
    if (function == nullptr) missing = name;
    return reinterpret_cast<Function*>(function);
  }
  using GetSize = int(void* program, size_t* size);
  using GetBytes = int(void* program, char* bytes);
  using Create = int(void** program, const char* source, const char* name, int headers,
                     const char* const* contents, const char* const* names);
  using Compile = int(void* program, int count, const char* const* options);

  std::string Read(void* program, const std::string& what) {
    size_t size = 0;
    Find<GetSize>(("nvrtcGet" + what + "Size").c_str())(program, &size);
    std::string bytes(size, '\0');
    Find<GetBytes>(("nvrtcGet" + what).c_str())(program, bytes.data());
    return bytes;
  }

  void* library;
  const char* missing = nullptr;
  int (*version)(int* major, int* minor) = Find<int(int*, int*)>("nvrtcVersion");
  Create* create = Find<Create>("nvrtcCreateProgram");
  Compile* compile = Find<Compile>("nvrtcCompileProgram");
  int (*destroy)(void** program) = Find<int(void**)>("nvrtcDestroyProgram");
};

int VersionOf(const Nvrtc& nvrtc) {
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  return 1000 * major + 10 * minor;
}

// NVRTC opens its builtins by name, and pip's wheel tells it nothing of where they lie. A library
// that is loaded already is found by that name.
void LoadBuiltinsBeside(const Nvrtc& nvrtc) {
  Dl_info info = {};
  if (dladdr(reinterpret_cast<void*>(nvrtc.version), &info) == 0) return;
  const int version = VersionOf(nvrtc);
  const std::string name =
      absl::StrCat("libnvrtc-builtins.so.", version / 1000, ".", version % 1000 / 10);
  dlopen(std::filesystem::path(info.dli_fname).replace_filename(name).c_str(),
         RTLD_NOW | RTLD_LOCAL);
}

absl::StatusOr<Nvrtc> LoadNvrtc() {
  constexpr int kOldestVersion = 12000;
  const char* chosen = std::getenv("HONE_NVRTC");
  std::vector<std::string> paths;
  for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
    for (const char* file : {"libnvrtc.so.13", "libnvrtc.so.12"})
      paths.push_back(absl::StrCat(folder, file));
  }
  if (chosen != nullptr && *chosen != '\0') paths = {chosen};
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    const Nvrtc nvrtc{library};
    if (nvrtc.missing != nullptr || VersionOf(nvrtc) < kOldestVersion) continue;
    LoadBuiltinsBeside(nvrtc);
    return nvrtc;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("compiling for CUDA needs NVRTC 12 or later, and ",
                   paths.size() == 1 ? "$HONE_NVRTC names no such library" : "none was found",
                   "; install the CUDA toolkit, conda-forge's cuda-nvrtc or pip's "
                   "nvidia-cuda-nvrtc, and set HONE_NVRTC to "
                   "the path of its libnvrtc.so"));
}

std::string WithoutTerminator(std::string text) {
  while (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

absl::StatusOr<GpuModule> BuildGpuModule(std::string source, const Gpu& gpu) {
  if (gpu.api == GpuApi::kOpenCl) return GpuModule{.text = std::move(source)};
  static const auto* const kLoaded = new absl::StatusOr<Nvrtc>(LoadNvrtc());
  HONE_ASSIGN_OR_RETURN(Nvrtc nvrtc, *kLoaded);

  void* program = nullptr;
  if (nvrtc.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) {
    return absl::ResourceExhaustedError("NVRTC is out of memory");
  }
  const absl::Cleanup destroy = [&] { nvrtc.destroy(&program); };
  const std::string architecture = absl::StrCat("--gpu-architecture=sm_", gpu.architecture);
  std::vector options = {architecture.c_str(), "--ftz=true", "--disable-warnings",
                         "--ptxas-options=-v"};
  // It would start the driver in this process, and fill the user's cache with candidates.
  constexpr int kFirstVersionWithCache = 12090;
  if (VersionOf(nvrtc) >= kFirstVersionWithCache) options.push_back("--no-cache");
  const int result = nvrtc.compile(program, static_cast<int>(options.size()), options.data());
  GpuModule module{.toolkit_version = VersionOf(nvrtc),
                   .log = WithoutTerminator(nvrtc.Read(program, "ProgramLog"))};
  constexpr int kInvalidOption = 5;
  constexpr int kCompilationError = 6;
  if (result == kInvalidOption) {
    return absl::FailedPreconditionError(
        absl::StrCat("this NVRTC cannot compile for sm_", gpu.architecture,
                     "; check the number, or set HONE_NVRTC to a newer one"));
  }
  if (result == kCompilationError) return BugError("NVRTC refuses the kernel: ", module.log);
  if (result != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("NVRTC fails with error ", result, ": ", module.log));
  }
  module.text = WithoutTerminator(nvrtc.Read(program, "PTX"));
  module.cubin = nvrtc.Read(program, "CUBIN");
  return module;
}

}  // namespace hone::codegen
