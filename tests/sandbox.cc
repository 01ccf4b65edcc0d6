#include "tests/sandbox.h"

#include <fcntl.h>
#include <spawn.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/str_join.h"
#include "compiler/frontend/load_model.h"
#include "compiler/interpreter/interpreter.h"
#include "support/files.h"
#include "support/random.h"
#include "support/sha256.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// Beside the working folder, not in it.
constexpr const char* kOut = "../out";
constexpr const char* kErr = "../err";

std::map<std::string, std::string> DigestsOfAllFiles() {
  std::map<std::string, std::string> digests;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
    const absl::StatusOr<FileContents> contents = ReadFile(entry.path());
    digests[entry.path()] = contents.ok() ? Sha256(contents->bytes) : "";
  }
  return digests;
}

bool RunQuery(const std::string& path, const std::string& sql, std::string& value) {
  const auto keep = [](void* text, int, char** values, char**) {
    *static_cast<std::string*>(text) = absl::NullSafeStringView(values[0]);
    return 0;
  };
  sqlite3* database = nullptr;
  const bool ran =
      sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK &&
      sqlite3_busy_timeout(database, 10'000) == SQLITE_OK &&
      sqlite3_exec(database, sql.c_str(), keep, &value, nullptr) == SQLITE_OK;
  sqlite3_close(database);
  return ran;
}

}  // namespace

std::string Query(const std::string& path, const std::string& sql) {
  std::string value;
  EXPECT_TRUE(RunQuery(path, sql, value)) << sql;
  return value;
}

std::string QueryIfPossible(const std::string& path, const std::string& sql) {
  std::string value;
  RunQuery(path, sql, value);
  return value;
}

void PrintTo(const Finished& finished, std::ostream* stream) {
  *stream << "status " << finished.status << "\nstdout: " << finished.out
          << "\nstderr: " << finished.err;
}

void Sandbox::SetUp() {
  runfiles_ = fs::current_path();
  folder_ = ::testing::TempDir() + "sandbox-XXXXXX";
  ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  const fs::path home = fs::path(folder_) / "home";
  fs::create_directory(home);
  fs::current_path(home);
  setenv("HOME", home.c_str(), /*overwrite=*/1);  // Agents keep their credentials there.
  unsetenv("XDG_CONFIG_HOME");
  for (const fs::directory_entry& entry : fs::directory_iterator(runfiles_ + "/tests/data")) {
    Write(entry.path().filename(), Read(entry.path()));
  }
}

void Sandbox::TearDown() {
  fs::current_path(runfiles_);
  fs::remove_all(folder_);
}

pid_t Sandbox::Start(std::vector<std::string> arguments) {
  std::string program = Runfile("tools/cli/hone");
  std::vector<char*> argv = {program.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::string home = "HOME=" + folder_ + "/home";
  std::string temporary = "TMPDIR=" + folder_ + "/home";
  std::vector<char*> environment = {home.data(), temporary.data()};
  for (std::string& variable : environment_) environment.push_back(variable.data());
  environment.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  // A new file each time, since a killed tuner's worker may still hold the old one.
  for (const auto& [number, path] : {std::pair(STDOUT_FILENO, kOut), {STDERR_FILENO, kErr}}) {
    unlink(path);
    posix_spawn_file_actions_addopen(&files, number, path, O_WRONLY | O_CREAT, 0600);
  }
  pid_t process = 0;
  const int error =
      posix_spawn(&process, program.c_str(), &files, nullptr, argv.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    ADD_FAILURE() << "cannot start " << program;
    std::abort();  // A test would go on to signal a process that is not its own.
  }
  return process;
}

Finished Sandbox::Wait(pid_t process) {
  int status = 0;
  EXPECT_EQ(waitpid(process, &status, 0), process);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
          .out = Read(kOut),
          .err = Read(kErr)};
}

nlohmann::json Sandbox::Report(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Finished finished = Hone(arguments);
  EXPECT_THAT(finished, Succeeds());
  return nlohmann::json::parse(finished.out);
}

std::string Sandbox::ErrorsSoFar() { return Read(kErr); }

void Sandbox::ExpectRefusal(const std::vector<std::string>& arguments,
                            const std::vector<std::string>& words, int status) {
  SCOPED_TRACE("hone " + absl::StrJoin(arguments, " "));
  const std::map<std::string, std::string> before = DigestsOfAllFiles();
  const Finished finished = Hone(arguments);
  EXPECT_EQ(finished.status, status);
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, ::testing::StartsWith("hone: error: "));
  EXPECT_THAT(finished.err, ::testing::Not(::testing::HasSubstr("\nhone: ")));
  for (const std::string& word : words) EXPECT_THAT(finished.err, ::testing::HasSubstr(word));
  EXPECT_EQ(DigestsOfAllFiles(), before);
}

std::string Sandbox::Read(const std::string& path) {
  const absl::StatusOr<FileContents> contents = ReadFile(path);
  EXPECT_OK(contents.status());
  return contents.ok() ? std::string(contents->bytes) : "";
}

void Sandbox::Write(const std::string& path, std::string_view bytes) {
  EXPECT_OK(WriteFile(path, bytes));
}

void Sandbox::WriteArrays(const std::string& path,
                          const std::vector<frontend::NamedArray>& arrays) {
  ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(path));
  ASSERT_OK(frontend::WriteNpz(arrays, file));
  ASSERT_OK(file.Commit());
}

std::vector<frontend::NamedArray> Sandbox::RandomParameters(const std::string& model,
                                                            uint64_t seed) {
  const absl::StatusOr<Module> module = frontend::LoadModel(model);
  EXPECT_OK(module.status());
  if (!module.ok()) return {};
  Random random(seed);
  std::vector<frontend::NamedArray> arrays;
  for (const Binding& parameter : module->main().parameters()) {
    arrays.push_back({parameter.As<ParameterNode>()->name,
                      RandomArray(parameter.type.dtype(), parameter.type.shape(), random)});
  }
  return arrays;
}

void Sandbox::ExpectInterpretersResult(const std::string& model,
                                       const std::vector<frontend::NamedArray>& parameters,
                                       const std::string& outputs) {
  ASSERT_OK_AND_ASSIGN(const Module module, frontend::LoadModel(model));
  std::vector<Array> arrays;
  for (const frontend::NamedArray& parameter : parameters) arrays.push_back(parameter.array);
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected, interpreter::Interpret(module, arrays));
  ASSERT_OK_AND_ASSIGN(const std::vector<frontend::NamedArray> actual, frontend::ReadNpz(outputs));
  const std::vector<std::string> names = OutputNames(module.main());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(actual[i].name, names[i]);
    EXPECT_EQ(DescribeMismatch(actual[i].array, expected[i]), "") << model << ": " << names[i];
  }
}

}  // namespace hone
