#include "weights/imagenet.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>

#include "kernels/open_device.h"
#include "tests/support/files.h"
#include "tests/weights/foreign_files.h"
#include "weights/classification.h"
#include "weights/model_file.h"
#include "weights/safetensors.h"

namespace gyrus {
namespace {

using testing::ForeignFile;
using testing::kNarrow;
using testing::Layout;
using testing::random_weights;
using testing::refusal;
using testing::safetensors_bytes;

void expect_mentions(const std::string& message, const std::string& part) {
  EXPECT_TRUE(message.contains(part)) << message << "\nlacks: " << part;
}

class ImageNet : public ::testing::Test {
 protected:
  void expect_refused(const std::string& cause) const {
    const std::string message = refusal([&] { read_imagenet_weights(path, kNarrow); });
    expect_mentions(message, path.string());
    expect_mentions(message, cause);
  }

  testing::ScratchFolder folder;
  Path path = folder / "weights";
};

struct LayoutCase {
  std::string name;
  Layout layout;
  std::string kernel, variance;  // of res3a_branch1 and of bn3a_branch1

  friend void PrintTo(const LayoutCase& test, std::ostream* stream) { *stream << test.name; }
};

class EveryLayout : public ImageNet, public ::testing::WithParamInterface<LayoutCase> {
 protected:
  void expect_damage_refused(const std::function<void(StoredArrays&)>& damage, const std::string& cause) {
    ForeignFile file(test.layout, random_weights(test.layout));
    damage(file.arrays);
    file.save(path);
    expect_refused(cause);
  }

  const LayoutCase& test = GetParam();
};

TEST_P(EveryLayout, GivesTheSameWeightsWithOrWithoutTheTop) {
  for (const bool with_top : {true, false}) {
    const ImageNetWeights weights = random_weights(test.layout, with_top);
    ForeignFile(test.layout, weights).save(path);
    EXPECT_TRUE(read_imagenet_weights(path, kNarrow) == weights);
    EXPECT_EQ(weights.has_top(), with_top);
    write_imagenet_weights(folder / "import.h5", weights);
    EXPECT_TRUE(read_imagenet_weights(folder / "import.h5") == weights);
  }
}

TEST_P(EveryLayout, NamesTheFirstWrongArray) {
  expect_damage_refused([&](StoredArrays& arrays) { arrays.erase(test.kernel), arrays.erase(test.variance); },
                        test.kernel + " is missing");
  expect_damage_refused([&](StoredArrays& arrays) { arrays.at(test.variance) = {{2}, {1, 1}}; },
                        test.variance + " has the shape (2), not (8)");
  expect_damage_refused([&](StoredArrays& arrays) { arrays.at(test.kernel).values[3] = NAN; },
                        test.kernel + " has values that are not finite");
  expect_damage_refused([&](StoredArrays& arrays) { arrays.at(test.variance).values[1] = -1; },
                        test.variance + " is a variance with negative values");
  expect_damage_refused(
      [&](StoredArrays& arrays) { arrays[test.kernel + "_deeper"] = arrays.at(test.kernel); },
      test.kernel + "_deeper is a convolution that ResNet-50 does not have");
}

TEST_P(EveryLayout, RefusesACutFile) {
  ForeignFile(test.layout, random_weights(test.layout)).save(path);
  for (const std::uintmax_t length :
       {std::filesystem::file_size(path) - 1, std::uintmax_t{100'000}, std::uintmax_t{100}}) {
    std::filesystem::resize_file(path, length);
    expect_refused("is cut short");
  }
}

INSTANTIATE_TEST_SUITE_P(
    ImageNet, EveryLayout,
    ::testing::Values(LayoutCase{"OldNames", Layout::kOldNames, "res3a_branch1/res3a_branch1_W:0",
                                 "bn3a_branch1/bn3a_branch1_running_std:0"},
                      LayoutCase{"NewNames", Layout::kNewNames,
                                 "conv3_block1_0_conv/conv3_block1_0_conv/kernel:0",
                                 "conv3_block1_0_bn/conv3_block1_0_bn/moving_variance:0"},
                      LayoutCase{"WholeModel", Layout::kWholeModel,
                                 "model_weights/conv3_block1_0_conv/conv3_block1_0_conv/kernel:0",
                                 "model_weights/conv3_block1_0_bn/conv3_block1_0_bn/moving_variance:0"},
                      LayoutCase{"Keras3", Layout::kKeras3, "layers/conv2d_13/vars/0",
                                 "layers/batch_normalization_13/vars/3"},
                      LayoutCase{"Timm", Layout::kTimm, "layer2.0.downsample.0.weight",
                                 "layer2.0.downsample.1.running_var"},
                      LayoutCase{"HuggingFace", Layout::kHuggingFace,
                                 "resnet.encoder.stages.1.layers.0.shortcut.convolution.weight",
                                 "resnet.encoder.stages.1.layers.0.shortcut.normalization.running_var"}),
    ::testing::PrintToStringParamName());

TEST_F(ImageNet, RefusesOtherKindsOfFile) {
  write_file(path, "PK\3\4 and the rest of an archive");
  expect_refused("is a zip archive");
  write_file(path, "version https://git-lfs.github.com/spec/v1");
  expect_refused("is neither HDF5 nor safetensors");
  write_model_file(path, {R"({"net": "compact"})"});
  expect_refused("is a trained Gyrus model");
  ForeignFile(Layout::kTimm, random_weights(Layout::kTimm)).save(path);
  expect_mentions(refusal([&] { read_imagenet_weights(path); }),
                  "conv1.weight has the shape (1, 3, 7, 7), not (64,");
}

TEST_F(ImageNet, ReplacesOnlyAnEarlierImport) {
  const ImageNetWeights weights = random_weights(Layout::kKeras3);
  const std::function<void()> others[] = {[&] { write_file(path, "notes"); },
                                          [&] { write_model_file(path, {R"({"net": "compact"})"}); },
                                          [&] { ForeignFile(Layout::kKeras3, weights).save(path); }};
  for (const auto& write_other : others) {
    write_other();
    const std::string before = read_file(path, kMaxWeightBytes);
    expect_mentions(refusal([&] { write_imagenet_weights(path, weights); }), "is not an earlier import");
    EXPECT_TRUE(read_file(path, kMaxWeightBytes) == before);
  }
}

TEST(Safetensors, ReadsEveryFloatingType) {
  using namespace std::string_literals;
  const StoredArrays arrays = parse_safetensors(
      "file", safetensors_bytes(R"({"half": {"dtype": "F16", "shape": [3], "data_offsets": [0, 6]},
                                    "brain": {"dtype": "BF16", "shape": [1], "data_offsets": [6, 8]},
                                    "double": {"dtype": "F64", "shape": [], "data_offsets": [8, 16]}})",
                                "\x00\xc1\x01\x00\xff\x7b"s + "\xc0\x3f" + "\0\0\0\0\0\0\x08\x40"s));
  EXPECT_EQ(arrays.at("half").values, (std::vector{-2.5F, 0x1p-24F, 65504.0F}));
  EXPECT_EQ(arrays.at("brain").values, std::vector{1.5F});
  EXPECT_EQ(arrays.at("double").values, std::vector{3.0F});
}

TEST(Safetensors, RefusesHeadersThatLie) {
  const auto entry = [](std::string_view shape, std::string_view offsets) {
    return fmt::format(R"("a": {{"dtype": "F32", "shape": {}, "data_offsets": {}}})", shape, offsets);
  };
  const std::pair<std::string, std::string> headers[] = {
      {entry("[3]", "[0, 8]"), "a does not fill its shape"},
      {entry("[4294967296, 4294967296]", "[0, 0]"), "a does not fill its shape"},
      {entry("[18446744073709551615, 18446744073709551614]", "[0, 8]"), "a does not fill its shape"},
      {entry("[4]", "[0, 16]"), "ends before the array a"},
      {entry("[1]", "[8, 4]"), "a overlaps"},
      {entry("[2]", "[0, 8]") + R"(, "b": {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]})",
       "b overlaps"},
      {entry("[-2]", "[0, 8]"), "a lacks"},
      {entry("[2]", "[0]"), "a lacks"},
      {R"("a": )" + std::string(100'000, '[') + std::string(100'000, ']'), "a lacks"},
      {R"("a": 1e999)", "is not JSON"}};
  for (const auto& header : headers) {
    const std::string bytes = safetensors_bytes("{" + header.first + "}", std::string(8, '\0'));
    expect_mentions(refusal([&] { parse_safetensors("file", bytes); }), header.second);
  }
}

// The same picture as in check_imagenet.py, `scale` times as large and inside a white margin.
Photo pattern(int scale = 1, int top = 0, int left = 0) {
  Photo photo{224 * scale + 2 * top, 224 * scale + 2 * left};
  photo.rgb.assign(std::size_t{3} * photo.height * photo.width, 255);
  for (int row = 0; row < 224 * scale; ++row) {
    for (int i = 0; i < 3 * 224 * scale; ++i) {
      const int y = row / scale, x = i / 3 / scale, channel = i % 3;
      photo.rgb[3 * ((top + row) * photo.width + left) + i] =
          (x * (3 + channel) + y * y / (7 + 5 * channel) + 90 * ((x / 28 + y / 20) % 2)) % 256;
    }
  }
  return photo;
}

TEST(Classification, SeesTheCentreOfAPhotoOfAnySize) {
  const Compute compute{open_device("cpu")};
  const auto logits = [&, weights = random_weights(Layout::kOldNames)](const Photo& photo) {
    return imagenet_logits(weights, photo, compute);
  };
  EXPECT_TRUE(logits(pattern(2, 32, 100)) == logits(pattern()));
  EXPECT_FALSE(logits(pattern(2, 0, 100)) == logits(pattern()));
  EXPECT_TRUE(logits({1, 1, {9, 9, 9}}) == logits({224, 224, std::vector<std::uint8_t>(224 * 224 * 3, 9)}));
}

TEST(Classification, AgreesWithHuggingFaceOnTheRealWeights) {
  const char* const file = std::getenv("GYRUS_TEST_IMAGENET");
  if (file == nullptr) GTEST_SKIP() << "GYRUS_TEST_IMAGENET does not name the file of scripts/fetch-imagenet";
  std::ifstream text("tests/fixtures/imagenet/microsoft_logits.txt");
  const std::vector<float> expected(std::istream_iterator<float>(text), {});
  const std::vector<float> logits =
      imagenet_logits(read_imagenet_weights(file), pattern(), {open_device("cpu")});
  ASSERT_EQ(logits.size(), expected.size());
  const float largest = std::max(std::ranges::max(expected), -std::ranges::min(expected));
  for (std::size_t i = 0; i < logits.size(); ++i) ASSERT_NEAR(logits[i], expected[i], 1e-4 * largest) << i;
}

TEST(Classification, ScalesZScoresToEachVariantsSpread) {
  EXPECT_FLOAT_EQ(z_score_scale(ResNetVariant::kTorch), 1);
  EXPECT_NEAR(z_score_scale(ResNetVariant::kKerasOld), 57.63, 0.01);
}

}  // namespace
}  // namespace gyrus
