// `hone bench` and its history.
#include <sqlite3.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/sandbox.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The first column of each row.
std::vector<std::string> Query(const std::string& path, const char* sql) {
  std::vector<std::string> rows;
  const auto add = [](void* list, int, char** values, char**) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(values[0]);
    return 0;
  };
  sqlite3* database = nullptr;
  EXPECT_EQ(sqlite3_open(path.c_str(), &database), SQLITE_OK);
  EXPECT_EQ(sqlite3_exec(database, sql, add, &rows, nullptr), SQLITE_OK);
  sqlite3_close(database);
  return rows;
}

class BenchTest : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    Write("dense.relay",
          "def @main(%x: Tensor[(8, 64), float32], %w: Tensor[(16, 64), float32]) "
          "{ nn.dense(%x, %w) }");
  }
};

TEST_F(BenchTest, KeepsLibrariesAndEveryRun) {
  const std::string label = "it's'); DROP TABLE runs; --";
  const Finished first =
      Hone({"bench", "dense.relay", "./dense.relay", "--trials", "1", "--threads", "1",
            "--libraries", "out/new", "--commit", label, "--json"});
  ASSERT_THAT(first, Succeeds());
  const json networks = json::parse(first.out)["networks"];
  ASSERT_EQ(networks.size(), 2);
  EXPECT_EQ(networks[0]["library"], "out/new/dense.so");
  EXPECT_EQ(networks[1]["library"], "out/new/dense-2.so");
  EXPECT_DOUBLE_EQ(networks[0]["gflop"].get<double>(), 2 * 8 * 64 * 16 / 1e9);
  EXPECT_THAT(Hone({"run", "out/new/dense-2.so"}), Succeeds());

  const Finished second = Hone({"bench", "dense.relay", "--trials", "2", "--threads", "2"});
  ASSERT_THAT(second, Succeeds());
  EXPECT_THAT(second.out, HasSubstr("Saved as run 2"));
  const std::string history = ".cache/hone/bench.db";
  EXPECT_THAT(Query(history, "SELECT commit_label FROM runs"), ElementsAre(label, ""));
  EXPECT_THAT(Query(history,
                    "SELECT printf('%d %d %s', threads, trial_limit, model) FROM runs, networks "
                    "WHERE run = id AND median_ms > 0 AND peak_gflops > 0 ORDER BY networks.rowid"),
              ElementsAre("1 1 dense.relay", "1 1 ./dense.relay", "2 2 dense.relay"));

  ExpectRefusal({"bench", "dense.relay", "--history", kDefaultDatabase}, {"not a history"});
  ExpectRefusal({"bench", "dense.relay", "--db", history}, {"not a hone database"});
  Query(history, "PRAGMA user_version = 2");
  ExpectRefusal({"bench", "dense.relay"}, {"bench.db", "newer hone"});
}

TEST_F(BenchTest, RefusesOtherFilesUntouched) {
  Query("other.db", "PRAGMA journal_mode = WAL; CREATE TABLE runs (id)");
  std::filesystem::create_directory("folder");
  for (const std::string history : {"other.db", "dense.relay", "folder"}) {
    ExpectRefusal({"bench", "dense.relay", "--history", history}, {history, "--history"});
  }
}

TEST_F(BenchTest, ChecksEveryModelBeforeTuningAny) {
  ExpectRefusal({"bench", "dense.relay", "missing.onnx"}, {"missing.onnx"});
  Write("open.relay", "def @main(%x: Tensor[(?, 64), float32]) { nn.relu(%x) }");
  ExpectRefusal({"bench", "dense.relay", "open.relay", "--db", "r.db", "--trials", "1"},
                {"open.relay", "--input-shapes"});
  EXPECT_FALSE(std::filesystem::exists("r.db"));
  ExpectRefusal({"bench"}, {"MODEL"}, /*status=*/2);
}

}  // namespace
}  // namespace hone
