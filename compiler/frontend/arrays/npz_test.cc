#include "compiler/frontend/arrays/npz.h"

#include <string>
#include <vector>

#include "miniz/miniz.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::frontend {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

absl::StatusOr<std::vector<NamedArray>> Read(std::string_view bytes) {
  const std::string path = testing::TempDir() + "in.npz";
  HONE_RETURN_IF_ERROR(WriteFile(path, bytes));
  return ReadNpz(path);
}

std::string Complaint(std::string_view bytes) {
  return std::string(Read(bytes).status().message());
}

absl::StatusOr<std::string> Written(const std::vector<NamedArray>& arrays) {
  const std::string path = testing::TempDir() + "out.npz";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(WriteNpz(arrays, file));
  HONE_RETURN_IF_ERROR(file.Commit());
  HONE_ASSIGN_OR_RETURN(const FileContents contents, ReadFile(path));
  return std::string(contents.bytes);
}

std::string Npy(const std::string& type, const std::string& fortran, const std::string& shape,
                const std::string& data) {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

Array Ints(DType type, Shape shape, const std::vector<int64_t>& values) {
  return Array::FromInts(type, std::move(shape), values);
}

TEST(NpzTest, EveryTypeAndAwkwardNameComesBack) {
  Random random(1);
  std::vector<NamedArray> arrays = {
      {"/layer.0/Relu_output_0", RandomArray(DType::kFloat32, {}, random)},
      {"größe: a.npy", RandomArray(DType::kInt64, {2, 0, 3}, random)},
      {std::string(700, 'n'), RandomArray(DType::kFloat16, {5}, random)},
  };
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const auto type = static_cast<DType>(i);
    arrays.push_back({std::string(DTypeName(type)), RandomArray(type, {3, 7}, random)});
  }
  ASSERT_OK_AND_ASSIGN(const std::string bytes, Written(arrays));
  ASSERT_OK_AND_ASSIGN(const std::vector<NamedArray> read, Read(bytes));
  ASSERT_EQ(read.size(), arrays.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, arrays[i].name);
    if (arrays[i].array.type() == DType::kBFloat16) {
      EXPECT_EQ(read[i].array.type(), DType::kFloat32);
      EXPECT_EQ(read[i].array.GetFloat(20), arrays[i].array.GetFloat(20));
    } else {
      EXPECT_TRUE(read[i].array == arrays[i].array) << read[i].name;
    }
  }
  ASSERT_OK_AND_ASSIGN(const std::string empty, Written({}));
  EXPECT_THAT(Read(empty), absl_testing::IsOkAndHolds(testing::IsEmpty()));
}

TEST(NpzTest, ReadsOtherOrders) {
  ASSERT_OK_AND_ASSIGN(auto read,
                       Read(Npy("'>i2'", "True", "(2, 3)", "\0\1\0\4\0\2\0\5\0\3\1\0"s)));
  EXPECT_EQ(read[0].name, "");
  EXPECT_TRUE(read[0].array == Ints(DType::kInt16, {2, 3}, {1, 2, 3, 4, 5, 256}));
  ASSERT_OK_AND_ASSIGN(read, Read(Npy("\"|b1\"", "False", "(3L,)", "\0\7\1"s)));
  EXPECT_TRUE(read[0].array == Ints(DType::kBool, {3}, {0, 1, 1}));
}

TEST(NpzTest, ReadsDeflatedEntries) {
  const std::string entry = Npy("'|u1'", "False", "(5000,)", std::string(5000, '\7'));
  const std::string path = testing::TempDir() + "deflated.npz";
  ASSERT_TRUE(mz_zip_add_mem_to_archive_file_in_place(path.c_str(), "x.npy", entry.data(),
                                                      entry.size(), nullptr, 0, MZ_BEST_SPEED));
  ASSERT_OK_AND_ASSIGN(const std::vector<NamedArray> read, ReadNpz(path));
  EXPECT_EQ(read[0].name, "x");
  EXPECT_TRUE(read[0].array == Ints(DType::kUInt8, {5000}, std::vector<int64_t>(5000, 7)));
}

TEST(NpzTest, SaysWhatIsWrong) {
  EXPECT_THAT(Complaint(""), HasSubstr("in.npz: the file is empty"));
  EXPECT_THAT(Complaint("1,2,3"), HasSubstr("not an .npz"));
  EXPECT_THAT(Complaint(Npy("'|O'", "False", "(1,)", "")), HasSubstr("type 'O'"));
  EXPECT_THAT(Complaint(Npy("[('a', '<f4')]", "False", "(1,)", "")), HasSubstr("records"));
  EXPECT_THAT(Complaint(Npy("'<f4'", "False", "(-1,)", "")), HasSubstr("damaged"));
  EXPECT_THAT(Complaint(Npy("'<f4'", "False", "(2,)", "1234")), HasSubstr("truncated"));
  EXPECT_THAT(Complaint(Npy("'<f4'", "False", "(4294967296, 4294967296)", "")),
              HasSubstr("too few for shape"));
  const NamedArray one = {"x", Ints(DType::kInt8, {}, {1})};
  ASSERT_OK_AND_ASSIGN(const std::string twice, Written({one, one}));
  EXPECT_THAT(Complaint(twice), HasSubstr("'x' is in the archive twice"));
}

TEST(NpzTest, DamageNeverGivesWrongElements) {
  const Array array = Ints(DType::kInt32, {2, 2}, {1, 2, 3, 4});
  ASSERT_OK_AND_ASSIGN(const std::string bytes, Written({{"x", array}}));
  for (size_t i = 0; i < bytes.size(); i += 3) {
    EXPECT_FALSE(Read(bytes.substr(0, i)).ok()) << i;
    std::string changed = bytes;
    changed[i] ^= 0x55;
    for (const NamedArray& read : Read(changed).value_or(std::vector<NamedArray>())) {
      EXPECT_TRUE(read.array == array) << i;
    }
  }
}

}  // namespace
}  // namespace hone::frontend
