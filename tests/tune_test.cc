// `hone tune`, and what `hone compile` makes of its records.
#include <signal.h>
#include <sqlite3.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// Each trial's record as text, straight from the file. Empty while the tuner has yet to create it.
std::set<std::string> CommittedRecords(const std::string& path) {
  std::set<std::string> records;
  const auto add = [](void* set, int columns, char** values, char**) {
    std::string row;
    for (int i = 0; i < columns; ++i)
      absl::StrAppend(&row, absl::NullSafeStringView(values[i]), "|");
    static_cast<std::set<std::string>*>(set)->insert(row);
    return 0;
  };
  sqlite3* database = nullptr;
  if (sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK) {
    sqlite3_busy_timeout(database, 10'000);
    sqlite3_exec(database, "SELECT * FROM records WHERE outcome != 'guessed'", add, &records,
                 nullptr);
  }
  sqlite3_close(database);
  return records;
}

class TuneTest : public Sandbox {
 protected:
  // Writes in.npz and weights.npz for cnn.relay.
  static std::vector<frontend::NamedArray> Train(uint64_t seed) {
    std::vector<frontend::NamedArray> parameters = RandomParameters("cnn.relay", seed);
    WriteArrays("in.npz", {parameters.at(0)});
    WriteArrays("weights.npz", {parameters.begin() + 1, parameters.end()});
    return parameters;
  }

  // Signals a long run once it has committed some records, which it leaves in `committed`.
  Finished TuneUntilSignalled(int signal, std::set<std::string>& committed) {
    const pid_t tuner =
        Start({"tune", "attention.relay", "--db", "r.db", "--time", "4m", "-o", "m.so"});
    constexpr size_t kEnough = 10;
    const absl::Time deadline = absl::Now() + absl::Minutes(3);
    while ((committed = CommittedRecords("r.db")).size() < kEnough && absl::Now() < deadline) {
      absl::SleepFor(absl::Milliseconds(20));
    }
    kill(tuner, signal);
    EXPECT_GE(committed.size(), kEnough);
    return Wait(tuner);
  }

  void ExpectResumes(const std::set<std::string>& committed) {
    EXPECT_FALSE(std::filesystem::exists("m.so"));
    const Finished resumed =
        Hone({"tune", "attention.relay", "--db", "r.db", "--trials", "3", "--json"});
    ASSERT_THAT(resumed, Succeeds());
    const json report = json::parse(resumed.out);
    EXPECT_GE(report["earlier_trials"], committed.size());
    const std::set<std::string> records = CommittedRecords("r.db");
    EXPECT_THAT(records, IsSupersetOf(committed));
    EXPECT_GT(records.size(), committed.size());
  }
};

TEST_F(TuneTest, RecordsReproduceTheLibraryAndServeRetrainedWeights) {
  const std::vector<frontend::NamedArray> trained = Train(1);
  const Finished tune = Hone({"tune", "cnn.relay", "--params", "weights.npz", "--db", "r.db",
                              "--threads", "2", "--trials", "20", "-o", "tuned.so"});
  ASSERT_THAT(tune, Succeeds());
  EXPECT_THAT(tune.out, ContainsRegex("[0-9.]+ ms before, [0-9.]+ ms after"));
  EXPECT_THAT(tune.out, HasSubstr("failed: none"));
  EXPECT_EQ(tune.err.find_first_of("\r\x1b"), std::string::npos);
  ASSERT_THAT(Hone({"run", "tuned.so", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("cnn.relay", trained, "out.npz");

  std::vector<std::string> compile = {"compile",  "cnn.relay", "--params", "weights.npz",
                                      "--db",     "r.db",      "--strict", "-o",
                                      "again.so", "--threads", "2"};
  ASSERT_THAT(Hone(compile), Succeeds());
  EXPECT_TRUE(Read("again.so") == Read("tuned.so"));

  const std::vector<frontend::NamedArray> retrained = Train(2);
  const Finished strict = Hone(compile);
  ASSERT_THAT(strict, Succeeds());
  EXPECT_THAT(strict.out, HasSubstr(" 0 from the cost model"));
  ASSERT_THAT(Hone({"run", "again.so", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("cnn.relay", retrained, "out.npz");

  compile.back() = "3";
  ExpectRefusal(compile, {"--strict", "nn.conv2d", "another number of threads"});
}

TEST_F(TuneTest, RecordsGoToTheUsersCacheByDefault) {
  ExpectRefusal({"compile", "row_sums.relay", "--strict", "-o", "m.so"}, {"kernel0", "hone tune"});
  const Finished tune = Hone({"tune", "row_sums.relay", "--trials", "3", "--json"});
  ASSERT_THAT(tune, Succeeds());
  EXPECT_TRUE(std::filesystem::equivalent(json::parse(tune.out)["database"].get<std::string>(),
                                          kDefaultDatabase));
  EXPECT_THAT(Hone({"compile", "row_sums.relay", "--strict", "-o", "m.so"}), Succeeds());
  EXPECT_THAT(Hone({"run", "row_sums.relay"}).err, HasSubstr(" 0 from the cost model"));
}

TEST_F(TuneTest, AKilledTunerResumesWithEveryCommittedRecord) {
  std::set<std::string> committed;
  EXPECT_EQ(TuneUntilSignalled(SIGKILL, committed).status, -SIGKILL);
  ExpectResumes(committed);
}

TEST_F(TuneTest, CtrlCStopsCleanly) {
  std::set<std::string> committed;
  const Finished stopped = TuneUntilSignalled(SIGINT, committed);
  EXPECT_EQ(stopped.status, 1);
  EXPECT_THAT(stopped.out, HasSubstr("failed: none"));
  EXPECT_THAT(stopped.err, HasSubstr("every measurement is saved"));
  ExpectResumes(committed);
}

}  // namespace
}  // namespace hone
