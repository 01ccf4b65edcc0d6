#include "tests/gpu/gpu_tools.h"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace hone {
namespace {

std::vector<std::string> SetVariables() {
  std::vector<std::string> variables = {"POCL_CACHE_DIR=" + testing::TempDir() + "pocl"};
  std::ifstream file("external/gpu_tools/environment.txt");
  CHECK(file.is_open());
  for (std::string line; std::getline(file, line);) variables.push_back(line);
  for (const std::string& variable : variables) {
    const size_t sign = variable.find('=');
    setenv(variable.substr(0, sign).c_str(), variable.c_str() + sign + 1, 1);
  }
  if (const char* oclgrind = std::getenv("OCLGRIND_ICD_VENDORS"))
    setenv("OCL_ICD_VENDORS", oclgrind, 1);
  // This process read its search path when it started, but a loaded library is found by its name.
  const std::string loader = absl::StrCat(std::getenv("LD_LIBRARY_PATH"), "/libOpenCL.so.1");
  CHECK(dlopen(loader.c_str(), RTLD_NOW) != nullptr) << dlerror();
  return variables;
}

}  // namespace

const std::vector<std::string>& UseGpuTools() {
  static const auto* const kVariables = new std::vector<std::string>(SetVariables());
  return *kVariables;
}

}  // namespace hone
