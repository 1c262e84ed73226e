// NRRD and MetaImage.
#include <gmock/gmock.h>
#include <zlib.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/images/gzip.h"
#include "tests/data/samples.h"

namespace gyrus::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Frames = std::vector<Volume<float>>;

template <class T>
std::string bytes_of(float value) {
  const auto stored = static_cast<T>(value);
  return {reinterpret_cast<const char*>(&stored), sizeof stored};
}

struct Type {
  const char *nrrd, *meta;
  std::string (*encode)(float);
};
constexpr Type kTypes[] = {{"signed char", "CHAR", bytes_of<std::int8_t>},
                           {"uchar", "UCHAR", bytes_of<std::uint8_t>},
                           {"short", "SHORT", bytes_of<std::int16_t>},
                           {"unsigned short", "USHORT", bytes_of<std::uint16_t>},
                           {"int", "LONG", bytes_of<std::int32_t>},
                           {"uint32_t", "UINT", bytes_of<std::uint32_t>},
                           {"long long", "LONG_LONG", bytes_of<std::int64_t>},
                           {"uint64", "ULONG_LONG", bytes_of<std::uint64_t>},
                           {"float", "FLOAT", bytes_of<float>},
                           {"double", "DOUBLE", bytes_of<double>}};

struct Form {
  Type type = kTypes[1];
  bool is_big = false, is_packed = false, is_detached = false;
  int frame_axis = 3;
  int space = 0;  // LPS, RAS or LAS
  std::string more_lines;

  static Form random(Random& random) {
    const auto flip = [&] { return random.below(2) == 1; };
    return {kTypes[random.below(10)],         flip(), flip(), flip(), static_cast<int>(random.below(4)),
            static_cast<int>(random.below(3))};
  }
};

void put(const Path& path, const std::string& bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string voxels_of(const Frames& frames, const Form& form) {
  std::size_t run = 1;
  for (int a = 0; a < form.frame_axis; ++a) run *= frames[0].grid.size[a];
  std::string all;
  for (std::size_t start = 0; start < frames[0].voxels.size(); start += run) {
    for (const Volume<float>& frame : frames) {
      for (std::size_t i = start; i < start + run; ++i) {
        std::string one = form.type.encode(frame.voxels[i]);
        if (form.is_big) std::ranges::reverse(one);
        all += one;
      }
    }
  }
  return all;
}

Vector3 column(const Grid& grid, int c, int space) {
  const auto& rows = grid.to_world.rows;
  return {rows[0][c] * (space == 1 ? 1 : -1), rows[1][c] * (space == 0 ? -1 : 1), rows[2][c]};
}

Path store_nrrd(const Path& stem, const Frames& frames, const Form& form = {}) {
  const Grid& grid = frames[0].grid;
  const auto vector = [&](int c) {
    const auto [x, y, z] = column(grid, c, form.space);
    return fmt::format(" ({}, {},{})", x, y, z);
  };
  std::string sizes, directions;
  for (int a = 0; a < 4; ++a) {
    if (a == form.frame_axis && frames.size() > 1)
      sizes += fmt::format(" {}", frames.size()), directions += " none";
    if (a < 3) sizes += fmt::format(" {}", grid.size[a]), directions += vector(a);
  }
  const std::string header = fmt::format(
      "NRRD0004\n# a comment\ntype: {}\ndimension: {}\nspace: {}\nsizes:{}\nspace directions:{}\nendian: {}\n"
      "encoding: {}\nspace origin:{}\n{}",
      form.type.nrrd, frames.size() > 1 ? 4 : 3,
      std::array{"left-posterior-superior", "RAS", "LAS"}[form.space], sizes, directions,
      form.is_big ? "big" : "little", form.is_packed ? "gzip" : "raw", vector(3), form.more_lines);
  const std::string voxels = form.is_packed ? gzip(voxels_of(frames, form)) : voxels_of(frames, form);
  const Path path = stem.string() + (form.is_detached ? ".nhdr" : ".nrrd");
  if (form.is_detached) put(stem.string() + ".raw", voxels);
  put(path,
      header + (form.is_detached ? "data file: " + stem.filename().string() + ".raw\n" : "\n" + voxels));
  return path;
}

// Several frames are channels, or a fourth axis.
Path store_meta(const Path& stem, const Frames& frames, Form form = {}) {
  const Grid& grid = frames[0].grid;
  if (form.frame_axis != 0) form.frame_axis = 3;
  const bool is_4d = frames.size() > 1 && form.frame_axis == 3;
  std::string matrix;
  const Vector3 step = grid.spacing(), origin = column(grid, 3, 0);
  for (int a = 0; a < 3; ++a) {
    for (const double along : column(grid, a, 0)) matrix += fmt::format(" {}", along / step[a]);
    if (is_4d) matrix += a < 2 ? " 0" : " 0 0 0 0 1";
  }
  const std::string fourth = is_4d ? fmt::format(" {}", frames.size()) : "";
  const std::string header = fmt::format(
      "ObjectType = Image\r\nNDims = {}\nBinaryDataByteOrderMSB = {}\nCompressedData = {}\nTransformMatrix "
      "={}\n"
      "Offset = {} {} {}{}\nElementSpacing = {} {} {}{}\nDimSize = {} {} {}{}\nElementNumberOfChannels = {}\n"
      "ElementType = MET_{}\nElementDataFile = ",
      is_4d ? 4 : 3, form.is_big, form.is_packed, matrix, origin[0], origin[1], origin[2], fourth, step[0],
      step[1], step[2], fourth, grid.size[0], grid.size[1], grid.size[2], fourth, is_4d ? 1 : frames.size(),
      form.type.meta);
  std::string voxels = voxels_of(frames, form);
  if (form.is_packed) {
    uLongf size = compressBound(voxels.size());
    std::string packed(size, '\0');
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(voxels.data()),
             voxels.size());
    voxels = packed.substr(0, size);
  }
  const Path path = stem.string() + (form.is_detached ? ".MHD" : ".mha");
  if (form.is_detached) put(stem.string() + ".zraw", voxels);
  put(path, header + (form.is_detached ? stem.filename().string() + ".zraw\n" : "LOCAL\n" + voxels));
  return path;
}

Frames random_frames(Random& random) {
  const Grid oblique{{5, 4, 3}, {{{{1.6, -1.8, 0, 20}, {1.2, 2.4, 0, -30}, {0, 0, 5, 10}}}}};
  Frames frames(1 + random.below(3), shuffle_axes(Volume<float>(oblique), random));
  for (Volume<float>& frame : frames) {
    for (float& value : frame.voxels) value = static_cast<float>(random.below(128));
  }
  return frames;
}

TEST(TextFormats, AnyTypeOrderAndEndiannessGivesWhatNiftiGives) {
  const ScratchFolder folder;
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Frames frames = random_frames(random);
    const Form form = Form::random(random);
    const auto truth = read_image(store(folder / "a", frames));
    for (const Path& path :
         {store_nrrd(folder / "a", frames, form), store_meta(folder / "a", frames, form)}) {
      const auto image = read_image(path);
      const ImageHeader header = read_image_header(path);
      ASSERT_EQ(header.frames, truth->header().frames) << path;
      ASSERT_TRUE(is_aligned(header.grid, truth->header().grid)) << path;
      EXPECT_TRUE(header.warnings.empty());
      EXPECT_EQ(files_of_image(path).size(), form.is_detached ? 2 : 1);
      for (int frame = 0; frame < header.frames; ++frame)
        ASSERT_EQ(image->read_frame(frame).voxels, truth->read_frame(frame).voxels) << path;
    }
  }
}

TEST(TextFormats, CutFilesAreNamedAndDamagedOnesNeverCrash) {
  const ScratchFolder folder;
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Frames frames = random_frames(random);
    Form form = Form::random(random);
    form.is_detached = false;
    const Path path =
        seed % 2 == 0 ? store_nrrd(folder / "a", frames, form) : store_meta(folder / "a", frames, form);
    std::string bytes = read_file(path, 1 << 20);
    put(path, bytes.substr(0, random.below(std::ssize(bytes))));
    ASSERT_THAT(refusal([&] { read_image(path); }), HasSubstr(path.string()));
    for (int i = 0; i < 2; ++i)
      bytes[random.below(std::min<int>(bytes.size(), 300))] = "0123456789-e. \n(x"[random.below(17)];
    put(path, bytes);
    ASSERT_NO_THROW(refusal([&] {
      const auto image = read_image(path);
      image->read_frame(image->header().frames - 1);
    }));
  }
}

TEST(TextFormats, WhatCannotBeReadIsRefusedByItsCause) {
  const ScratchFolder folder;
  const auto refused = [&](const std::string& line) {
    return refusal([&] {
      read_image(store_nrrd(folder / "a", {Volume<float>(Grid{{2, 2, 2}})}, {.more_lines = line + "\n"}));
    });
  };
  EXPECT_THAT(refused("sizes: 2000 2000 2000"), HasSubstr("2^31"));
  EXPECT_THAT(refused("sizes: 500 500 500"), HasSubstr("cut short"));
  EXPECT_THAT(refused("space units: \"m\" \"m\" \"m\""), HasSubstr("over a metre"));
  EXPECT_THAT(refused("encoding: bzip2"), HasSubstr("neither raw nor gzip"));
  EXPECT_THAT(refused("kinds: RGB-color domain domain"), HasSubstr("colours"));
  EXPECT_THAT(refused("data file: gone.raw"), HasSubstr("gone.raw"));
}

TEST(TextFormats, SlicersLayersBecomeOneLabelMap) {
  const ScratchFolder folder;
  const Grid whole{{8, 2, 2}};
  Frames layers(2, Volume<float>(whole.cropped({{2, 0, 0}, {7, 1, 1}})));
  layers[0].voxels = {1, 1, 1, 0, 2};
  layers[1].voxels = {0, 1, 0, 0, 0};
  const auto labels = [&](const std::string& segments) {
    const Path path = store_nrrd(folder / "p1.seg", layers, {.frame_axis = 0, .more_lines = segments});
    const LabelScheme scheme = parse_labels("necrosis=3,oedema=1,enhancing=2");
    const Mask mask = align_mask(read_mask(path, scheme), whole, path);
    std::string row;
    for (int x = 0; x < 8; ++x) row += std::to_string(scheme.encode(mask.at(x, 0, 0)));
    return row;
  };
  const std::string first_two =
      "Segment0_LabelValue:=1\nSegment0_Layer:=0\nSegment1_LabelValue:=2\nSegment1_Layer:=0\n";
  EXPECT_EQ(labels(first_two + "Segment2_LabelValue:=1\nSegment2_Layer:=1\n"), "00131020");
  layers[1].voxels = {0, 0, 3, 3, 0};
  EXPECT_THAT(refusal([&] { labels(first_two + "Segment2_LabelValue:=3\nSegment2_Layer:=1\n"); }),
              HasSubstr("layers conflict"));
}

TEST(TextFormats, MakeCasesAsNiftiDoes) {
  const ScratchFolder folder;
  const Frames image{Volume<float>(Grid{{2, 2, 2}})};
  store_nrrd(folder / "p1_2024-01-10/flair", image, {.is_detached = true});
  store_meta(folder / "p1_2024-01-10/T2", image);
  store_nrrd(folder / "p1_2024-01-10/Drawn by me.seg", image);
  store(folder / "p1_2024-01-10/p1_2024-01-10_brain", image);
  Findings findings;
  const Dataset data = open_dataset(folder.path(), findings);
  EXPECT_THAT(data.channels, ElementsAre("flair", "t2"));
  EXPECT_TRUE(data.cases.at(0).has_mask());
  EXPECT_EQ(data.cases[0].date, "2024-01-10");
  EXPECT_THAT(findings.warnings, ElementsAre());
}

TEST(RealNrrd, TheOutlineLiesOnItsScan) {
  if (!real_data()) GTEST_SKIP() << "GYRUS_TEST_DATA is not set";
  const Case found = open_dataset(*real_data() / "raw/nrrd").cases.at(0);
  const Mask mask = read_mask(found, parse_labels("whole=1"));
  EXPECT_TRUE(is_aligned(mask.grid, case_grid(found)));
  EXPECT_EQ(whole_tumour().count(mask.voxels), 4137);
}

}  // namespace
}  // namespace gyrus::testing
