// `hone db`, `hone report`, and records that move between files, machines and versions.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/sandbox.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

int Count(const std::string& path) {
  return std::stoi(Query(path, "SELECT count(*) FROM records"));
}

class RecordsTest : public Sandbox {
 protected:
  void SetUp() override {
    Sandbox::SetUp();
    WriteModel("m.relay", 24);
  }

  // Two kernels.
  static void WriteModel(const std::string& path, int rows) {
    Write(path, absl::StrCat("def @main(%x: Tensor[(", rows,
                             ", 40), float32], %w: Tensor[(36, 40), float32]) {"
                             "  sum(nn.dense(%x, %w), axis=[1]) }"));
  }

  // The target is one that any machine can run.
  json OnModel(std::vector<std::string> arguments, const std::string& database,
               const std::string& threads = "2", const std::string& target = "x86-64-v2") {
    arguments.insert(arguments.end(),
                     {"m.relay", "--db", database, "--threads", threads, "--target", target});
    return Report(arguments);
  }

  void Tune(const std::string& database, const std::string& threads = "2") {
    OnModel({"tune", "--trials", "12"}, database, threads);
  }

  std::string Library(const std::string& database) {
    OnModel({"compile", "--strict", "-o", "m.so"}, database);
    return Read("m.so");
  }
};

TEST_F(RecordsTest, MergingAgainAddsNothing) {
  Tune("a.db");
  Tune("b.db", "1");
  const std::vector<std::string> merge = {"db", "merge", "--db", "all.db", "a.db", "b.db"};
  EXPECT_EQ(Report(merge)["added"], Count("a.db") + Count("b.db"));
  const json again = Report(merge);
  EXPECT_EQ(again["added"], 0);
  EXPECT_EQ(again["selections"], 0);
  EXPECT_EQ(Report({"db", "merge", "--db", "all.db", "all.db"})["added"], 0);
  EXPECT_EQ(Count("all.db"), Count("a.db") + Count("b.db"));
  EXPECT_TRUE(Library("all.db") == Library("a.db"));
  ExpectRefusal({"db", "merge", "--db", "new.db", "a.db", "m.relay"}, {"m.relay", "not a hone"});
}

TEST_F(RecordsTest, MergingKeepsTheGreaterGainInEitherOrder) {
  Tune("a.db");
  Tune("b.db");
  Query("b.db",
        "UPDATE records SET relative_time = 0.01 WHERE id IN (SELECT best FROM selections)");
  const std::string slowest = "SELECT max(relative_time) FROM records JOIN selections ON best = id";
  Report({"db", "merge", "--db", "ab.db", "a.db", "b.db"});
  Report({"db", "merge", "--db", "b.db", "a.db"});
  EXPECT_EQ(Query("ab.db", slowest), "0.01");
  EXPECT_EQ(Query("b.db", slowest), "0.01");
}

TEST_F(RecordsTest, MergingNeverPrefersAWrongAnswerOrAnotherFilesRecord) {
  Tune("a.db");
  OnModel({"tune", "--trials", "12", "--seed", "1"}, "b.db");
  Query("a.db",
        "UPDATE records SET relative_time = 0.01, trace = trace || char(10) WHERE id IN (SELECT "
        "best FROM selections);"
        "INSERT INTO records SELECT NULL, records.workload, records.platform, trace, "
        "'wrong_answer', '', '[]', '[]', NULL, 0, date FROM records JOIN selections ON best = id");
  Report({"db", "merge", "--db", "ab.db", "a.db", "b.db"});
  Report({"db", "merge", "--db", "ba.db", "b.db", "a.db"});
  for (const char* merged : {"ab.db", "ba.db"}) {
    EXPECT_EQ(
        Query(
            merged,
            "SELECT count(*) FROM records JOIN selections ON best = id WHERE relative_time = 0.01"),
        "0");
  }

  Report({"db", "export", "--db", "a.db", "-o", "a.jsonl"});
  Write("orphan.jsonl", R"({"type": "hone-records", "version": 1}
                           {"type": "selection", "first_guess": 1, "best": 1})");
  ExpectRefusal({"db", "import", "--db", "c.db", "a.jsonl", "orphan.jsonl"},
                {"orphan.jsonl:2", "needs records"});
}

TEST_F(RecordsTest, AnExportComesBackWholeAsEditorsSaveIt) {
  Tune("a.db");
  EXPECT_EQ(Report({"db", "export", "--db", "a.db", "-o", "a.jsonl"})["records"], Count("a.db"));
  const std::string text = Read("a.jsonl");
  Write("saved.jsonl", "\xef\xbb\xbf" + absl::StrReplaceAll(text, {{"\n", " \r\n\r\n"}}));
  Report({"db", "import", "--db", "b.db", "saved.jsonl"});
  Report({"db", "export", "--db", "b.db", "-o", "b.jsonl"});
  EXPECT_EQ(Read("b.jsonl"), text);
  EXPECT_EQ(Report({"db", "import", "--db", "a.db", "a.jsonl"})["added"], 0);

  const auto expect_refusal = [&](const std::string& bad, const std::string& cause) {
    Write("bad.jsonl", bad);
    ExpectRefusal({"db", "import", "--db", "c.db", "bad.jsonl"}, {"bad.jsonl", cause});
  };
  expect_refusal("", "empty");
  expect_refusal(text.substr(0, text.size() - 9), "cut short");
  expect_refusal(absl::StrReplaceAll(text, {{"\"version\":1", "\"version\":2"}}), "newer hone");
  expect_refusal(absl::StrReplaceAll(text, {{"\"threads\":2", "\"threads\":\"2\""}}),
                 ":4: \"threads\"");
  expect_refusal(absl::StrReplaceAll(text, {{"float32", "float64"}}), "SHA-256");
  expect_refusal(text + std::string(100'000, '[') + std::string(100'000, ']'), "not a JSON object");
}

TEST_F(RecordsTest, FrozenSchedulesGiveTheSameLibraryWithNoOtherFlag) {
  Tune("a.db");
  OnModel({"db", "freeze", "--strict", "-o", "m.schedules"}, "a.db");
  const std::string text = Read("m.schedules");
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.find(';') == std::string::npos; });
  EXPECT_EQ(lines.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(lines));

  Write("m.schedules", "\xef\xbb\xbf# Tuned.\r\n" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
  const std::vector<std::string> compile = {"compile",  "m.relay", "--db",     "m.schedules",
                                            "--strict", "-o",      "frozen.so"};
  ASSERT_THAT(Hone(compile), Succeeds());
  EXPECT_TRUE(Read("frozen.so") == Library("a.db"));
  ExpectRefusal({"tune", "m.relay", "--db", "m.schedules"}, {"frozen", "hone db freeze"});

  Write("m.schedules", text.substr(0, text.rfind(';')));
  ExpectRefusal(compile, {"m.schedules", "cut short"});
  Write("m.schedules", absl::StrReplaceAll(text, {{lines[0], ""}}));
  ExpectRefusal(compile, {"last line says 2"});
  Write("m.schedules", absl::StrReplaceAll(text, {{"codegen ", "codegen 9"}}));
  EXPECT_THAT(Hone(compile), Succeeds()) << "another version's schedules apply";
}

TEST_F(RecordsTest, RecordsServeOtherThreadsAndLikeProcessors) {
  Tune("a.db");
  const std::vector<std::string> compile = {"compile", "-o", "m.so"};
  const json threads = OnModel(compile, "a.db", "5");
  EXPECT_EQ(threads["from_related"], 2);
  EXPECT_EQ(threads["schedules"][0]["reason"], "tuned for x86-64-v2 with 2 threads");
  const std::vector<frontend::NamedArray> inputs = RandomParameters("m.relay", 1);
  WriteArrays("in.npz", inputs);
  ASSERT_THAT(Hone({"run", "m.so", "-i", "in.npz", "-o", "out.npz"}), Succeeds());
  ExpectInterpretersResult("m.relay", inputs, "out.npz");

  EXPECT_EQ(OnModel(compile, "a.db", "2", "nehalem")["from_related"], 2);
  const json wider = OnModel(compile, "a.db", "2", "x86-64-v4");
  EXPECT_EQ(wider["from_estimate"], 2);
  EXPECT_EQ(wider["schedules"][0]["reason"], "tuned for another target");
  WriteModel("other.relay", 25);
  ExpectRefusal({"compile", "other.relay", "--db", "a.db", "--strict", "-o", "m.so"},
                {"other shapes"});
}

TEST_F(RecordsTest, RecordsOfOtherShapesRefineTheCostModel) {
  const std::vector<std::string> train = {"db", "train", "--db", "a.db", "--target", "x86-64-v2"};
  Write("a.db", "");
  ExpectRefusal(train, {"a.db", "too few trials for x86-64-v2", "hone tune"});
  OnModel({"tune", "--trials", "60"}, "a.db");
  const int records = Count("a.db");
  const json scores = Report({"db", "evaluate", "--db", "a.db", "--target", "x86-64-v2"});
  for (const char* ranking : {"random", "estimate", "pretrained"}) {
    EXPECT_GT(scores["rankings"][ranking]["top1"], 0);
    EXPECT_GE(scores["rankings"][ranking]["top5"], scores["rankings"][ranking]["top1"]);
  }

  WriteModel("m.relay", 30);
  const std::vector<std::string> compile = {"compile", "-o", "m.so"};
  const json nearby = OnModel(compile, "a.db");
  EXPECT_EQ(nearby["from_estimate"], 2);
  EXPECT_GE(nearby["nearby_records"], 24);
  EXPECT_EQ(nearby["trained_records"], 0);
  // Timings decide where the trials go, and a workload with none has nothing to compare.
  const int comparable = std::stoi(Query(
      "a.db", "SELECT sum(n) FROM (SELECT count(*) n FROM records GROUP BY workload) WHERE n > 1"));
  EXPECT_EQ(Report(train)["records"], comparable);
  EXPECT_EQ(Count("a.db"), records);
  EXPECT_EQ(OnModel(compile, "a.db")["trained_records"], comparable);
  const std::string library = Read("m.so");
  OnModel(compile, "a.db");
  EXPECT_TRUE(Read("m.so") == library);

  Query("a.db", "UPDATE layers SET trees = replace(trees, '-1', '99')");
  const Finished damaged =
      Hone({"compile", "m.relay", "--db", "a.db", "--target", "x86-64-v2", "-o", "m.so"});
  EXPECT_THAT(damaged, Succeeds());
  EXPECT_THAT(damaged.err, HasSubstr("hone db train"));
}

TEST_F(RecordsTest, MissingRetunesOnlyWhatNoLongerApplies) {
  Tune("a.db");
  const std::vector<std::string> missing = {"tune", "--missing", "--trials", "4"};
  EXPECT_EQ(OnModel(missing, "a.db")["trials"], 0);

  const std::string broken = Query("a.db", "SELECT min(key) FROM workloads");
  Query("a.db",
        "UPDATE records SET trace = 'hone-trace 1\nvanished 0' WHERE workload = '" + broken + "'");
  const int before = Count("a.db");
  EXPECT_GT(OnModel(missing, "a.db")["trials"], 0);
  EXPECT_EQ(
      Query("a.db", absl::StrCat("SELECT group_concat(DISTINCT workload) FROM records WHERE id > ",
                                 before)),
      broken);
  EXPECT_EQ(OnModel({"compile", "--strict", "-o", "m.so"}, "a.db")["from_records"], 2);
}

TEST_F(RecordsTest, PruningKeepsWhatIsCompiledAndOutdatedRecordsUntilAsked) {
  Tune("a.db");
  Tune("a.db", "1");
  Query("a.db", "UPDATE platforms SET codegen_version = 0 WHERE threads = 1");
  const std::string library = Library("a.db");
  const auto outdated = [&] {
    const json list = Report({"db", "list", "--db", "a.db"})["workloads"];
    return std::count_if(list.begin(), list.end(),
                         [](const json& entry) { return entry["outdated"] == true; });
  };
  const int before = Count("a.db");
  const int removed = Report({"db", "prune", "--db", "a.db", "--keep", "1"})["removed"];
  EXPECT_GT(removed, 0);
  EXPECT_EQ(Count("a.db"), before - removed);
  EXPECT_EQ(outdated(), 2);
  Report({"db", "prune", "--db", "a.db", "--outdated"});
  EXPECT_EQ(outdated(), 2) << "their schedules still serve";
  Tune("a.db", "1");
  Report({"db", "prune", "--db", "a.db", "--outdated"});
  EXPECT_EQ(outdated(), 0);
  EXPECT_EQ(Query("a.db", "PRAGMA foreign_key_check"), "");
  EXPECT_TRUE(Library("a.db") == library);
  Tune("a.db");
}

TEST_F(RecordsTest, ListAndShowNameTheWorkloads) {
  EXPECT_THAT(Hone({"db", "list"}).out, HasSubstr("0 records"));
  Tune("a.db");
  const std::string key =
      Query("a.db", "SELECT key FROM workloads WHERE definition LIKE '%40%'").substr(0, 12);
  EXPECT_THAT(Hone({"db", "list", "--db", "a.db"}).out,
              AllOf(HasSubstr(key), HasSubstr("24x40, 36x40 -> 24x36")));
  EXPECT_THAT(Hone({"db", "show", key, "--db", "a.db"}).out,
              AllOf(HasSubstr("product0.tile"), HasSubstr("vectorize")));
  ExpectRefusal({"db", "show", "%", "--db", "a.db"}, {"no workload", "hone db list"});
  ExpectRefusal({"db"}, {"list", "freeze"}, 2);
}

TEST_F(RecordsTest, TheReportKeepsUsersTextAsText) {
  Tune("a.db");
  Query("a.db",
        "UPDATE records SET outcome = 'crash', detail = '<script>', relative_time = 0 WHERE id = "
        "(SELECT max(id) FROM records WHERE id NOT IN (SELECT best FROM selections))");
  WriteModel("<i>.relay", 24);
  std::vector<std::string> report = {"report", "<i>.relay", "--db",      "a.db",      "-o",
                                     "r.html", "--target",  "x86-64-v2", "--threads", "2"};
  ASSERT_THAT(Hone(report), Succeeds());
  EXPECT_THAT(Read("r.html"),
              AllOf(HasSubstr("&lt;i&gt;.relay"), HasSubstr("<td>crash</td><td>1</td>"),
                    HasSubstr("<circle"), Not(HasSubstr("<script")), Not(HasSubstr("nan"))));
  report.back() = "3";
  ExpectRefusal(report, {"no trials", "hone tune"});
}

}  // namespace
}  // namespace hone
