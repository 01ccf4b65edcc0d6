#include "support/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "support/descriptor.h"
#include "support/testing.h"

namespace hone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// With its final slash.
std::string NewFolder() {
  std::string path = testing::TempDir() + "XXXXXX";
  EXPECT_NE(mkdtemp(path.data()), nullptr);
  return path + "/";
}

std::vector<std::string> List(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  while (const dirent* entry = readdir(folder)) {
    const std::string name = entry->d_name;
    if (name != "." && name != "..") names.push_back(name);
  }
  closedir(folder);
  return names;
}

// The file's bytes, or the error.
std::string Text(const std::string& path) {
  const absl::StatusOr<FileContents> file = ReadFile(path);
  return std::string(file.ok() ? file->bytes : file.status().message());
}

TEST(FilesTest, AFileChangesOnlyOnCommitAndLeavesNoDraft) {
  const std::string folder = NewFolder();
  const std::string path = folder + "out";
  ASSERT_OK(WriteFile(path, "old"));
  ASSERT_EQ(chmod(path.c_str(), 0640), 0);
  for (const bool commit : {false, true}) {
    ASSERT_OK_AND_ASSIGN(OutputFile file, OutputFile::Create(path));
    ASSERT_OK(file.WriteAt(3, "d"));
    ASSERT_OK(file.WriteAt(0, "ab"));
    ASSERT_OK(file.Append("e"));
    EXPECT_EQ(file.size(), 5);
    EXPECT_EQ(Text(path), "old");
    if (commit) ASSERT_OK(file.Commit());
  }
  EXPECT_EQ(Text(path), std::string("ab\0de", 5));
  EXPECT_THAT(List(folder), ElementsAre("out"));
  struct stat status = {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777U, 0640);
}

TEST(FilesTest, WritesThroughALink) {
  const std::string folder = NewFolder();
  ASSERT_EQ(symlink("target", (folder + "link").c_str()), 0);
  for (const char* text : {"created", ""}) {
    ASSERT_OK(WriteFile(folder + "link", text));
    EXPECT_EQ(Text(folder + "target"), text);
  }
  ASSERT_EQ(symlink("loop", (folder + "loop").c_str()), 0);
  EXPECT_THAT(WriteFile(folder + "loop", "").message(), HasSubstr("symbolic links"));
}

TEST(FilesTest, PipesAndOpenFilesAreWrittenInPlace) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  ASSERT_OK(WriteFile(Descriptor(ends[1]).Path(), "piped"));
  EXPECT_EQ(Text(reader.Path()), "piped");
  EXPECT_FALSE(WriteFile(reader.Path(), "backwards").ok());

  // As when standard output is redirected to a file.
  ASSERT_OK_AND_ASSIGN(const Descriptor log, Descriptor::InMemory("before "));
  ASSERT_OK(WriteFile(log.Path(), "during "));
  ASSERT_TRUE(log.Write("after"));
  EXPECT_EQ(Text(log.Path()), "before during after");
}

TEST(FilesTest, ErrorsNameTheFileAndTheCause) {
  const std::string folder = NewFolder();
  EXPECT_EQ(Text(folder + "no"), "cannot read " + folder + "no: No such file or directory");
  EXPECT_EQ(Text(folder), "cannot read " + folder + ": Is a directory");
  EXPECT_EQ(OutputFile::Create(folder + "no/out").status().message(),
            "cannot write " + folder + "no/out: No such file or directory");
  EXPECT_EQ(OutputFile::Create(folder).status().message(),
            "cannot write " + folder + ": Is a directory");
}

}  // namespace
}  // namespace hone
