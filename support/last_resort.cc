#include "support/last_resort.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mutex>
#include <new>
#include <set>
#include <system_error>
#include <utility>

namespace hone {
namespace {

struct Leftovers {
  std::recursive_mutex mutex;  // Memory may run out while it is held.
  std::set<std::string> paths;
  void* reserve = nullptr;  // Removing a folder takes memory too.
};

Leftovers& TheLeftovers() {
  static auto* const kLeftovers = new Leftovers;
  return *kLeftovers;
}

[[noreturn]] void ExitOnException() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    ExitWithError("out of memory");
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again)
      ExitWithError("cannot start a thread: out of memory, or over the limit on processes");
    ExitWithError(error.what());
  } catch (const std::exception& error) {
    ExitWithError(error.what());
  }
  std::abort();
}

}  // namespace

void ExitWhenOutOfResources() {
  constexpr size_t kReserveBytes = size_t{1} << 20U;
  TheLeftovers().reserve = std::malloc(kReserveBytes);
  std::set_new_handler([] { ExitWithError("out of memory"); });
  std::set_terminate(ExitOnException);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails like one to a full disk.
}

void ExitWithError(const char* message) {
  Leftovers& leftovers = TheLeftovers();
  leftovers.mutex.lock();  // Other threads wait here for the end.
  static bool is_exiting = false;
  if (!std::exchange(is_exiting, true)) {
    std::free(leftovers.reserve);
    std::fprintf(stderr, "hone: error: %s\n", message);
    std::error_code ignored;
    for (const std::string& path : leftovers.paths) std::filesystem::remove_all(path, ignored);
  }
  _exit(1);
}

void RemoveOnSuddenExit(const std::string& path) {
  const std::lock_guard lock(TheLeftovers().mutex);
  TheLeftovers().paths.insert(path);
}

void KeepOnSuddenExit(const std::string& path) {
  const std::lock_guard lock(TheLeftovers().mutex);
  TheLeftovers().paths.erase(path);
}

}  // namespace hone
