// A fixture for tests that run the real hone program.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/arrays/npz.h"
#include "support/testing.h"

namespace hone {

struct Finished {
  int status = 0;  // The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;
};

void PrintTo(const Finished& finished, std::ostream* stream);

MATCHER(Succeeds, "exits with status 0") { return arg.status == 0; }

// The first column of the last row, straight from an SQLite file.
std::string Query(const std::string& path, const std::string& sql);
// The same for a file that another process may have yet to create, which gives "".
std::string QueryIfPossible(const std::string& path, const std::string& sql);

// Each test works in an empty folder of its own, which is also the user's home. It starts with
// copies of the files in tests/data.
class Sandbox : public ::testing::Test {
 protected:
  static constexpr const char* kDefaultDatabase = ".cache/hone/records.db";

  void SetUp() override;
  void TearDown() override;

  // One at a time.
  pid_t Start(std::vector<std::string> arguments);
  Finished Wait(pid_t process);
  Finished Hone(std::vector<std::string> arguments) { return Wait(Start(std::move(arguments))); }

  // With --json. Expects it to succeed.
  nlohmann::json Report(std::vector<std::string> arguments);
  // Of the process that was started last.
  static std::string ErrorsSoFar();
  std::string Runfile(const std::string& path) const { return runfiles_ + "/" + path; }

  // Expects `status`, one message that holds all of `words`, no result and no change to any file.
  void ExpectRefusal(const std::vector<std::string>& arguments,
                     const std::vector<std::string>& words, int status = 1);

  static std::string Read(const std::string& path);
  static void Write(const std::string& path, std::string_view bytes);
  static void WriteArrays(const std::string& path, const std::vector<frontend::NamedArray>& arrays);

  // A seeded array for each of a model's parameters.
  static std::vector<frontend::NamedArray> RandomParameters(const std::string& model,
                                                            uint64_t seed);
  // Expects the file `outputs` to hold what the interpreter computes from all the parameters.
  static void ExpectInterpretersResult(const std::string& model,
                                       const std::vector<frontend::NamedArray>& parameters,
                                       const std::string& outputs);

  // NAME=VALUE, for hone's processes.
  std::vector<std::string> environment_;

 private:
  std::string runfiles_;
  std::string folder_;
};

}  // namespace hone
