#include <gmock/gmock.h>
#include <zlib.h>

#include <fstream>
#include <set>
#include <thread>

#include "base/memory.h"
#include "data/sampling/anchors.h"
#include "tests/data/samples.h"
#include "tests/kernels/support/host_device.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

const LabelScheme kScheme = brats2018_scheme();

class Cache : public ::testing::Test {
 protected:
  std::vector<Scan> load(const std::vector<Case>& cases, const Preprocessing& preprocessing = kAllModalities,
                         std::uint64_t limit = 1 << 30) const {
    return load_scans(cases, preprocessing, kScheme, CacheFolder(cache, limit));
  }
  std::vector<Path> entries() const {
    std::vector<Path> found;
    for (const auto& entry : fs::directory_iterator(cache)) {
      if (entry.path().extension() == ".gyrus-cache") found.push_back(entry);
    }
    return found;
  }
  // An entry of 1064 bytes.
  static SharedArray<std::byte> store(const CacheFolder& folder, std::uint64_t number) {
    const std::vector bytes(1000, static_cast<std::byte>(number));
    return folder.store({0, number}, {bytes});
  }
  static void expect_same(const Scan& scan, const Scan& expected) {
    EXPECT_TRUE(scan.voxels == expected.voxels && scan.labels == expected.labels);
    const auto rest = [](const Scan& of) {
      return std::tie(of.size, of.spacing, of.channels, of.slices, of.checksum, of.thick, of.to_world.rows,
                      of.source.to_world.rows, of.source_box.begin, of.source_box.end);
    };
    EXPECT_TRUE(rest(scan) == rest(expected));
  }

  ScratchFolder scratch;
  Path cache = scratch / "cache";
  std::vector<Volume<float>> brain = small_brain();
  Case scan_case = store_case(scratch / "case", brain);
};

TEST_F(Cache, GivesTheSameScanAndKnowsItByContentAndSettings) {
  const auto expect_entries = [&](std::size_t count, const Preprocessing& preprocessing = kAllModalities) {
    for (int time = 0; time < 2; ++time) {
      expect_same(load({scan_case}, preprocessing)[0], load_scan(scan_case, preprocessing, kScheme));
      EXPECT_EQ(entries().size(), count);
    }
  };
  expect_entries(1);
  scan_case = store_case(scratch / "moved", brain);
  expect_entries(1);
  expect_entries(2, {channels_named({"t2", "t1"})});
  expect_entries(3, {channels_named({"t1", "t2"})});
  expect_entries(4, {kAllModalities.channels, Spacing{10, 10, 10}});
  scan_case.slices = SliceNotes{.drawn = {{8, 9}}};
  expect_entries(5);
  for (const int file : {1, 4}) {
    const auto date = fs::last_write_time(*scan_case.mask);
    brain[file].at(10, 11, 9) = brain[file].at(10, 11, 9) == 1 ? 2 : 1;
    store_case(scratch / "moved", brain);
    fs::last_write_time(*scan_case.mask, date);
    expect_entries(entries().size() + 1);
  }
  for (int time = 0; time < 2; ++time) {  // the header stays the same, and the voxels beside it change
    brain[0].at(10, 11, 9) += 100;
    scan_case.images["flair"].path = testing::store(scratch / "pair", {brain[0]}, {.ending = ".hdr"});
    expect_entries(entries().size() + 1);
  }
}

TEST_F(Cache, RepeatsWarningsAndRefusals) {
  brain[0].voxels[0] = NAN;
  for (const char* folder : {"first", "first", "second"}) {
    scan_case = store_case(scratch / folder, brain);
    EXPECT_THAT(logged([&] { load({scan_case}); }),
                HasSubstr(folder + std::string("/flair.nii: 1 voxels are NaN")));
  }
  fs::resize_file(*scan_case.mask, 400);
  EXPECT_THAT(refusal([&] { load({scan_case}); }), HasSubstr("is cut short"));
  fs::remove(*scan_case.mask);
  EXPECT_THAT(refusal([&] { load({scan_case}); }), HasSubstr("cannot be read"));
}

TEST_F(Cache, RemakesADamagedEntry) {
  const Scan expected = load_scan(scan_case, kAllModalities, kScheme);
  load({scan_case});
  const Path entry = entries().at(0);
  const std::string sound = read_file(entry, 1 << 30);
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    std::string damaged = sound;
    const std::size_t place = trial < 2 ? 0 : random.below(trial < 16 ? 36 : std::ssize(sound));
    if (trial % 2 == 0) damaged.resize(place);
    if (trial % 2 == 1) damaged[place] ^= 4;
    write_file(entry, damaged);
    expect_same(load({scan_case})[0], expected);
    ASSERT_TRUE(read_file(entry, 1 << 30) == sound) << trial;
  }
}

TEST_F(Cache, DropsTheStalestButNeverWhatIsMappedOrForeign) {
  const CacheFolder folder(cache, 4000);
  const auto mapped = store(folder, 0);
  store(folder, 1);
  const std::set<Path> foreign{cache / "notes.txt", cache / (std::string(32, 'a') + ".gyrus-cache"),
                               cache / "copy.gyrus-cache"};
  for (const Path& path : foreign) write_file(path, read_file(entries().at(0), 2000));
  store(folder, 2);
  for (const Path& path : entries())
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  EXPECT_TRUE(folder.find({0, 1}));
  const auto third = store(folder, 3);
  EXPECT_FALSE(folder.find({0, 2}));
  const auto first = folder.find({0, 1});
  EXPECT_TRUE(first && folder.find({0, 0}));
  EXPECT_THAT(refusal([&] { store(folder, 4); }), HasSubstr("Raise --cache-limit"));
  for (const Path& path : foreign) EXPECT_TRUE(fs::exists(path)) << path;
}

// Each has its own descriptors and locks, as a process would.
TEST_F(Cache, StaysSoundAndUnderItsLimitWhenShared) {
  std::vector<std::jthread> jobs(4);
  for (int job = 0; job < 4; ++job) {
    jobs[job] = std::jthread([this, random = Random(job)]() mutable {
      const CacheFolder folder(cache, 6000);
      for (int i = 0; i < 60; ++i) {
        const std::uint64_t number = random.below(12);
        const auto found = folder.find({0, number});
        EXPECT_EQ(std::ranges::count(found ? *found : store(folder, number), std::byte(number)), 1000);
      }
    });
  }
  jobs.clear();
  EXPECT_LE(entries().size(), 5);
}

TEST_F(Cache, KeepsOtherLabelsInFilesWithNoName) {
  const Scan scan = load({scan_case})[0];
  const std::vector<std::uint8_t> labels(scan.labels.size(), kUnlabelled);
  const Labelling kept = scan.keep(labels);
  EXPECT_EQ(kept.to_vector(), labels);
  EXPECT_EQ(std::distance(fs::directory_iterator(cache), {}), 2);  // the entry and the lock
  std::string maps;
  std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
  EXPECT_THAT(maps, HasSubstr(".gyrus-scratch-"));
}

TEST_F(Cache, TooManyCasesAreRefusedEarlyWithANumberThatFits) {
  const std::size_t bytes = load({scan_case})[0].bytes();
  EXPECT_THAT(refusal([&] { load(std::vector(40, scan_case), kAllModalities, 10 * bytes); }),
              AllOf(HasSubstr("--cache-limit is too low"), HasSubstr("or 9 cases")));
  // Loading all of these would exhaust the memory.
  scan_case = store_case(scratch / "large", small_brain({100, 110, 90}, {1.6, 1.6, 1.6}));
  const std::size_t count = 4 * available_memory() / load_scan(scan_case, kAllModalities).bytes();
  EXPECT_THAT(refusal([&] { load_scans(std::vector(count, scan_case), kAllModalities, kScheme); }),
              AllOf(HasSubstr("too little memory"), HasSubstr("Add --cache DIR")));
}

TEST_F(Cache, ARefusalOrATrialRemovesNoEntry) {
  const std::size_t bytes = load({scan_case})[0].bytes();
  const std::vector<Path> before = entries();
  const Preprocessing other{channels_named({"t1", "t2"})};
  EXPECT_THAT(refusal([&] { load(std::vector(3, scan_case), other, bytes); }), HasSubstr("--cache-limit"));
  const auto scans = load_scans({scan_case}, other, kScheme, CacheFolder(cache, bytes).without_eviction());
  expect_same(scans[0], load_scan(scan_case, other, kScheme));
  EXPECT_EQ(entries(), before);
  load({scan_case}, other, bytes);
  EXPECT_FALSE(fs::exists(before.at(0)));
}

TEST_F(Cache, AFingerprintIsTheChecksumThatRunFoldersHold) {
  const Scan scan = load({scan_case})[0];
  uLong sum = static_cast<uLong>(Grade::kLow);
  for (const auto bytes :
       {std::as_bytes(scan.voxels), std::as_bytes(scan.labels), std::as_bytes(std::span(scan.slices))})
    sum = crc32(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  EXPECT_EQ(scan.fingerprint(Grade::kLow), sum);
  EXPECT_NE(scan.fingerprint(Grade::kHigh), sum);
}

struct PretendGpu : HostDevice {
  bool is_gpu() const override { return true; }
  std::size_t free_bytes() const override { return free; }
  std::size_t free = 0;
};

TEST_F(Cache, AGpuGetsACopyOnlyIfItHasRoom) {
  const std::vector<Scan> scans = load({scan_case, store_case(scratch / "other", small_brain({15, 17, 13}))});
  const std::vector<Example> examples{{scans[0], Grade::kHigh}, {scans[1], Grade::kLow}};
  PretendGpu gpu;
  for (const bool has_room : {false, true}) {
    gpu.free = (scans[0].bytes() + scans[1].bytes()) * (has_room ? 2 : 1);
    const ResidentScans resident(gpu, examples);
    Graph graph(Mode::kInference, DType::kF32);
    const VolumeTensors volumes = resident.tensors(graph);
    EXPECT_EQ(volumes.on_host, !has_room);
    const auto* entry = static_cast<const op::VolumeEntry*>(volumes.entries.value().external);
    for (const Scan& scan : scans) {
      EXPECT_EQ(entry->voxels == scan.voxels.data(), !has_room);
      EXPECT_TRUE(std::equal(scan.voxels.begin(), scan.voxels.end(), entry->voxels));
      EXPECT_TRUE(std::equal(scan.labels.begin(), scan.labels.end(), entry->labels));
      ++entry;
    }
  }
}

}  // namespace
}  // namespace gyrus::testing
