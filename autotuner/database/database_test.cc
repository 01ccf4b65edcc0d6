#include "autotuner/database/database.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "support/testing.h"

namespace hone::autotuner {
namespace {

namespace fs = std::filesystem;
using ::absl_testing::IsOkAndHolds;
using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Eq;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::SizeIs;
using Role = Database::Role;

const Target kTarget = {.cpu = "znver3", .features = {"avx2", "fma"}, .threads = 2};

Record RecordOf(const std::string& trace) {
  Record record;
  record.trace = trace;
  return record;
}

// Returns the wait status of a child process that runs `body`.
int InChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

class DatabaseTest : public testing::Test {
 protected:
  DatabaseTest() { fs::create_directory(folder_); }
  ~DatabaseTest() override {
    fs::permissions(folder_, fs::perms::owner_all);
    fs::remove_all(folder_);
  }

  // Adds a first guess for the workload "w".
  std::unique_ptr<Database> Create() {
    auto database = OpenDatabase(path_, DatabaseAccess::kWrite);
    EXPECT_OK(database);
    EXPECT_OK((*database)->AddWorkload("w", "definition"));
    EXPECT_OK((*database)->AddRecord("w", kTarget, RecordOf("guess"), Role::kFirstGuess));
    return *std::move(database);
  }

  void RunSql(const char* sql) {
    sqlite3* connection = nullptr;
    sqlite3_open(path_.c_str(), &connection);
    EXPECT_EQ(sqlite3_exec(connection, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(connection);
  }

  std::map<std::string, std::string> Files() const {
    std::map<std::string, std::string> files;
    for (const fs::path& path : fs::directory_iterator(folder_)) {
      std::ifstream stream(path);
      files[path.filename()] = {std::istreambuf_iterator<char>(stream), {}};
    }
    return files;
  }

  void ExpectRefusedUntouched(const std::string& why) {
    const auto before = Files();
    for (const auto access : {DatabaseAccess::kRead, DatabaseAccess::kWrite}) {
      EXPECT_THAT(OpenDatabase(path_, access),
                  StatusIs(_, AllOf(HasSubstr(path_), HasSubstr(why))));
      EXPECT_TRUE(Files() == before);
    }
  }

  // Not in the test's own folder, which another user may be unable to reach.
  fs::path folder_ = fs::path("/tmp") / absl::StrCat("hone-database-test-", getpid());
  std::string path_ = folder_ / "it's 100% ?a=#.db";
};

TEST_F(DatabaseTest, RecordsSurviveReopening) {
  const Record trial = {.trace = "a'); DROP TABLE records; --\n",
                        .outcome = Outcome::kWrongAnswer,
                        .detail = "output 0",
                        .seconds = {1.25e-5, 0.5},
                        .incumbent_seconds = {2e-5, 0.25},
                        .incumbent = 1,
                        .relative_time = 0.625};
  ASSERT_OK(Create()->AddRecord("w", kTarget, trial, Role::kTrial));
  const auto before = Files();
  {
    ASSERT_OK_AND_ASSIGN(const auto database, OpenDatabase(path_, DatabaseAccess::kRead));
    ASSERT_OK_AND_ASSIGN(const auto records, database->Records("w", kTarget));
    ASSERT_THAT(records, SizeIs(2));
    EXPECT_EQ(records[0].incumbent, std::nullopt);
    EXPECT_THAT(records[1],
                testing::FieldsAre(2, trial.trace, trial.outcome, trial.detail, trial.seconds,
                                   trial.incumbent_seconds, trial.incumbent, trial.relative_time,
                                   ::testing::EndsWith("Z")));
    EXPECT_FALSE(database->AddWorkload("x", "").ok());
  }
  EXPECT_THAT(before, ElementsAre(Key("it's 100% ?a=#.db")));
  EXPECT_TRUE(Files() == before);
}

TEST_F(DatabaseTest, OnlyADeclaredWinnerChangesTheSelection) {
  const auto database = Create();
  const auto selected = [&] {
    const Selection selection = **database->FindSelection("w", kTarget);
    return selection.first_guess.trace + " " + selection.best.trace;
  };
  Record lucky = RecordOf("lucky");
  lucky.relative_time = 0.1;
  ASSERT_OK(database->AddRecord("w", kTarget, lucky, Role::kTrial));
  EXPECT_EQ(selected(), "guess guess");
  ASSERT_OK(database->AddRecord("w", kTarget, RecordOf("winner"), Role::kBest));
  EXPECT_EQ(selected(), "guess winner");
  ASSERT_OK(database->AddRecord("w", kTarget, RecordOf("new"), Role::kFirstGuess));
  EXPECT_EQ(selected(), "new new");
}

TEST_F(DatabaseTest, TunersThatShareAFileKeepTheBetterWinner) {
  const auto database = Create();
  const int64_t guess = (*database->FindSelection("w", kTarget))->best.id;
  const auto win = [&](const std::string& trace, double time, int64_t incumbent) {
    Record record = RecordOf(trace);
    record.relative_time = time;
    record.incumbent = incumbent;
    EXPECT_OK(database->AddRecord("w", kTarget, record, Role::kBest));
    return (*database->FindSelection("w", kTarget))->best;
  };
  EXPECT_EQ(win("fast", 0.7, guess).trace, "fast");
  EXPECT_EQ(win("slower", 0.9, guess).trace, "fast");
  EXPECT_EQ(win("fastest", 0.6, guess).trace, "fastest");
}

TEST_F(DatabaseTest, ExplainsTheNearestMiss) {
  const auto database = Create();
  Target threads = kTarget;
  threads.threads = 3;
  Target features = kTarget;
  features.features.pop_back();
  EXPECT_THAT(database->FindSelection("w", threads), IsOkAndHolds(Eq(std::nullopt)));
  EXPECT_THAT(database->Records("w", features), IsOkAndHolds(IsEmpty()));
  EXPECT_THAT(database->ExplainMiss("x", kTarget), IsOkAndHolds(Miss::kNeverTuned));
  EXPECT_THAT(database->ExplainMiss("w", features), IsOkAndHolds(Miss::kOtherTarget));
  ASSERT_OK(database->AddRecord("w", features, RecordOf("guess"), Role::kFirstGuess));
  EXPECT_THAT(database->ExplainMiss("w", threads), IsOkAndHolds(Miss::kOtherThreads));
  RunSql("UPDATE platforms SET codegen_version = 0");
  EXPECT_THAT(database->FindSelection("w", kTarget), IsOkAndHolds(Eq(std::nullopt)));
  EXPECT_THAT(database->ExplainMiss("w", kTarget), IsOkAndHolds(Miss::kOtherVersion));
}

TEST_F(DatabaseTest, KeepsTheLastVerdict) {
  const auto database = Create();
  EXPECT_THAT(database->FindVerdict("n", kTarget), IsOkAndHolds(Eq(std::nullopt)));
  ASSERT_OK(database->SetVerdict("n", kTarget, {2, 1, true}));
  ASSERT_OK(database->SetVerdict("n", kTarget, {2, 3, false}));
  EXPECT_THAT(database->FindVerdict("n", kTarget),
              IsOkAndHolds(testing::Optional(testing::FieldsAre(2, 3, false))));
}

TEST_F(DatabaseTest, RefusesWhatIsNotItsOwn) {
  std::ofstream(path_) << "x";
  ExpectRefusedUntouched("not a hone database");
  fs::remove(path_);
  RunSql("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)");
  ExpectRefusedUntouched("not a hone database");
  EXPECT_THAT(OpenDatabase(folder_, DatabaseAccess::kWrite), StatusIs(_, HasSubstr("not a hone")));
}

TEST_F(DatabaseTest, RefusesANewerFormat) {
  Create();
  RunSql("PRAGMA user_version = 2");
  ExpectRefusedUntouched("newer hone");
}

TEST_F(DatabaseTest, RefusesATruncatedFile) {
  Create();
  fs::resize_file(path_, 5000);
  ExpectRefusedUntouched("malformed");
}

TEST_F(DatabaseTest, ReadingCreatesNothing) {
  EXPECT_THAT(OpenDatabase(path_, DatabaseAccess::kRead), StatusIs(absl::StatusCode::kNotFound));
  EXPECT_FALSE(OpenDatabase(folder_ / "missing/x.db", DatabaseAccess::kWrite).ok());
  EXPECT_THAT(Files(), IsEmpty());
  std::ofstream(path_).close();
  ASSERT_OK_AND_ASSIGN(const auto empty, OpenDatabase(path_, DatabaseAccess::kRead));
  EXPECT_THAT(empty->ExplainMiss("w", kTarget), IsOkAndHolds(Miss::kNeverTuned));
  EXPECT_EQ(fs::file_size(path_), 0);
}

TEST_F(DatabaseTest, ReadsWithoutWriteAccess) {
  Create();
  chmod(path_.c_str(), 0444);
  chmod(folder_.c_str(), 0555);
  const int status = InChild([&] {
    // Permissions do not bind root, which a sandbox may not let us leave.
    const bool bound = geteuid() != 0 || setuid(65534) == 0;
    if (bound && OpenDatabase(path_, DatabaseAccess::kWrite).ok()) return false;
    const auto database = OpenDatabase(path_, DatabaseAccess::kRead);
    return database.ok() && (*database)->FindSelection("w", kTarget)->has_value();
  });
  EXPECT_EQ(status, 0);
  EXPECT_THAT(Files(), SizeIs(1));
}

TEST_F(DatabaseTest, AKilledWriterLosesNothing) {
  const int status = InChild([&] {
    const auto database = Create();
    return database->AddRecord("w", kTarget, RecordOf("winner"), Role::kBest).ok() &&
           raise(SIGKILL) == 0;
  });
  ASSERT_TRUE(WIFSIGNALED(status));
  for (const auto access : {DatabaseAccess::kRead, DatabaseAccess::kWrite}) {
    ASSERT_OK_AND_ASSIGN(const auto database, OpenDatabase(path_, access));
    ASSERT_OK_AND_ASSIGN(const auto selection, database->FindSelection("w", kTarget));
    ASSERT_TRUE(selection);
    EXPECT_EQ(selection->best.trace, "winner");
  }
}

TEST_F(DatabaseTest, SeveralWritersCreateAndShareOneFile) {
  std::vector<std::thread> writers(4);
  for (std::thread& writer : writers) {
    writer = std::thread([&] {
      const auto database = Create();
      for (int i = 0; i < 9; ++i) {
        EXPECT_OK(database->AddRecord("w", kTarget, RecordOf("trial"), Role::kTrial));
      }
    });
  }
  for (std::thread& writer : writers) writer.join();
  ASSERT_OK_AND_ASSIGN(const auto database, OpenDatabase(path_, DatabaseAccess::kRead));
  EXPECT_THAT(database->Records("w", kTarget), IsOkAndHolds(SizeIs(40)));
}

}  // namespace
}  // namespace hone::autotuner
