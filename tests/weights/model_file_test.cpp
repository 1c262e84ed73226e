#include "weights/model_file.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"
#include "tests/support/files.h"
#include "weights/hdf5_handle.h"
#include "weights/hdf5_reader.h"

namespace gyrus {
namespace {

using hdf5::checked;
using hdf5::Handle;
using testing::refusal;

class ModelFileTest : public ::testing::Test {
 protected:
  void SetUp() override { write_model_file(path, model); }

  std::string bytes() const { return read_file(path, 1 << 20); }
  hid_t open() const { return H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT); }
  void expect_refused(const std::string& cause) const {
    const std::string message = refusal([&] { read_model_file(path); });
    EXPECT_TRUE(message.starts_with(path.string())) << message;
    EXPECT_TRUE(message.contains(cause)) << message;
  }
  void add_dataset(const char* name, std::vector<hsize_t> axes, hid_t creation = H5P_DEFAULT) const {
    const Handle file(open()), space(H5Screate_simple(std::ssize(axes), axes.data(), nullptr));
    const Handle dataset(H5Dcreate2(file, name, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  }

  testing::ScratchFolder folder;
  Path path = folder / "modèle 1.h5";
  ModelFile model{
      R"({"net": "größe"})",
      {{"conv/weights", {{2, 1, 1, 3}, {1, -2, 3, 0, 1e-40F, 3e38F}}}, {"lone", {{1, 1, 1, 1}, {7}}}},
      40};
};

TEST_F(ModelFileTest, ReadsWhatWasWritten) {
  EXPECT_EQ(read_model_file(path), model);
  for (const ModelFile& other : {ModelFile{}, ModelFile{std::string(200'000, 'x'), {{"empty", {}}}}}) {
    write_model_file(path, other);
    EXPECT_EQ(read_model_file(path), other);
  }
}

TEST_F(ModelFileTest, KeepsTheDepthOfWeights) {
  model.arrays["conv3d/weights"] = {{.n = 1, .h = 2, .w = 1, .c = 2, .d = 3}, std::vector<float>(12, 0.5F)};
  write_model_file(path, model);
  EXPECT_EQ(read_model_file(path), model);
  const Hdf5Contents contents = read_hdf5(path);
  EXPECT_EQ(contents.arrays.at("arrays/conv3d/weights").axes, (std::vector<std::int64_t>{1, 3, 2, 1, 2}));
  EXPECT_EQ(contents.arrays.at("arrays/conv/weights").axes, (std::vector<std::int64_t>{2, 1, 1, 3}));
}

TEST_F(ModelFileTest, EqualContentsGiveEqualBytesAtAnyTime) {
  const std::string first = bytes();
  sleep(1);  // HDF5's time stamps count seconds
  write_model_file(path, model);
  EXPECT_TRUE(bytes() == first);
}

TEST_F(ModelFileTest, KeepsTheOldFileWhenValuesAreNotFinite) {
  ModelFile diverged = model;
  diverged.arrays["lone"].values[0] = NAN;
  EXPECT_THROW(write_model_file(path, diverged), Error);
  EXPECT_EQ(read_model_file(path), model);
}

TEST_F(ModelFileTest, RefusesValuesThatAreNotFinite) {
  const float value = INFINITY;
  checked(H5Dwrite(Handle(H5Dopen2(Handle(open()), "arrays/lone", H5P_DEFAULT)), H5T_NATIVE_FLOAT, H5S_ALL,
                   H5S_ALL, H5P_DEFAULT, &value));
  expect_refused("arrays/lone has values that are not finite");
}

TEST_F(ModelFileTest, RefusesANewerFormat) {
  const int version = kModelFormatVersion + 1;
  checked(H5Awrite(Handle(H5Aopen(Handle(open()), "format_version", H5P_DEFAULT)), H5T_NATIVE_INT, &version));
  expect_refused("has format version 3");
}

TEST_F(ModelFileTest, RefusesOtherFiles) {
  checked(H5Adelete(Handle(open()), "format"));
  expect_refused("another program's HDF5");
  for (const char* text : {"", "x", "<html>Not found</html>"}) {
    write_file(path, text);
    expect_refused("is not HDF5");
  }
  path = folder / "absent.h5";
  expect_refused("cannot be read");
  path = folder.path();
  expect_refused("cannot be read");
}

TEST_F(ModelFileTest, RefusesAbsurdSizes) {
  add_dataset("arrays/vast", {1 << 20, 1 << 20, 1, 1});
  expect_refused("arrays/vast claims far more values");
}

TEST_F(ModelFileTest, RefusesWrongRanks) {
  add_dataset("arrays/flat", {3});
  expect_refused("arrays/flat has a wrong shape");
}

TEST_F(ModelFileTest, ReadsNoOtherFile) {
  const Path other = folder / "other.h5";
  write_model_file(other, model);
  checked(H5Lcreate_external(other.c_str(), "arrays/lone", Handle(open()), "arrays/linked", H5P_DEFAULT,
                             H5P_DEFAULT));
  EXPECT_EQ(read_model_file(path), model);

  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_external(creation, other.c_str(), 0, 4));
  add_dataset("arrays/outside", {1, 1, 1, 1}, creation);
  expect_refused("kept in another file");
}

TEST_F(ModelFileTest, RefusesEveryCutInSilence) {
  const std::string whole = bytes();
  ::testing::internal::CaptureStderr();
  for (std::size_t length = 8; length < whole.size(); length += 97) {
    write_file(path, whole.substr(0, length));
    expect_refused("cut short");
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST_F(ModelFileTest, NoticesAFlippedWeight) {
  std::string damaged = bytes();
  const std::vector<float>& values = model.arrays["conv/weights"].values;
  damaged.at(damaged.find(reinterpret_cast<const char*>(values.data()), 0, 12)) ^= 1;
  write_file(path, damaged);
  expect_refused("checksum does not match");
}

TEST_F(ModelFileTest, AnyFlippedBitIsRefusedOrChangesNothing) {
  const std::string whole = bytes();
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = whole;
    const std::int64_t place = random.below(std::ssize(whole));
    damaged[place] ^= 1 << random.below(8);
    write_file(path, damaged);
    refusal([&] { EXPECT_EQ(read_model_file(path), model) << "byte " << place; });
  }
}

}  // namespace
}  // namespace gyrus
