// Runs one compiled kernel on files, which it changes in place.
// Usage: run_kernel LIBRARY SCRATCH_BYTES [SYMBOL]... -- [FUNCTION TASKS]... -- [FILE]...
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "runtime/phase.h"
#include "tests/instructions/tile_model.h"

int main(int count, char** given) {  // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> words(given + 1, given + count);
  const auto phases = std::ranges::find(words, "--") + 1;
  const auto files = std::find(phases, words.end(), "--") + 1;
  void* library = dlopen(words[0].c_str(), RTLD_NOW);
  if (library == nullptr) return std::puts(dlerror()), 1;

  std::vector<int64_t> symbols;
  for (const std::string& word : std::span(words.begin() + 2, phases - 1))
    symbols.push_back(std::stoll(word));
  std::vector<void*> arguments;
  for (const std::string& path : std::span(files, words.end())) {
    const int file = open(path.c_str(), O_RDWR);
    arguments.push_back(
        mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  void* scratch = mmap(nullptr, std::stoull(words[1]), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  hone::ModelTiles();
  for (auto phase = phases; phase + 1 < files; phase += 2) {
    const auto run = reinterpret_cast<hone::runtime::PhaseFunction>(dlsym(library, phase->c_str()));
    for (int64_t task = 0; task < std::stoll(phase[1]); ++task) {
      run(arguments.data(), symbols.data(), scratch, task);
      if (hone::HasConfiguredTiles()) return std::puts("a task has not released its tiles"), 1;
    }
  }
}
