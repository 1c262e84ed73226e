#include "eval/prediction/segmenter.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/random.h"
#include "diagnostics/checks/op_case.h"
#include "eval/prediction/case_workers.h"
#include "tests/kernels/support/host_device.h"

namespace gyrus::testing {
namespace {

// One channel, with brain in three voxels of four.
Scan random_scan(const Index3& size) {
  Random random(size[0]);
  std::vector<std::int16_t> voxels(Grid{size}.voxel_count());
  std::vector<std::uint8_t> labels(voxels.size());
  for (std::size_t i = 0; i < voxels.size(); ++i) {
    if (random.below(4) == 0) continue;
    voxels[i] = static_cast<std::int16_t>(random.below(8000) - 4000);
    labels[i] = kInside;
  }
  return {.size = size, .spacing = {1, 1, 1}, .channels = 1, .voxels = voxels, .labels = labels};
}

ModelSpec spec_of(std::string_view net, bool knows_flips = false) {
  return {.architecture = &find_architecture(net),
          .task = {{{{"flair"}}}, parse_labels("whole=1"), {whole_tumour()}},
          .knows_flips = knows_flips};
}

// Gathers the scan's own slices as if they were logits.
class Gathering : public ::testing::Test {
 protected:
  Gathering() { resident.hold(scan, Grade::kUnknown); }

  // Each slice, its mirror image, and then a filler. The logits and flip logits are multiples of the image.
  void add_plane(const LogitMean& mean, int normal, float logit_scale, float flip_scale) {
    const Framing framing{{10, 12}};
    std::vector<op::Crop> crops;
    for (int slice = 0; slice < scan.size[normal]; ++slice) {
      crops.insert(crops.end(), 2, {slice_anchor(scan, 0, normal, slice, framing)});
      crops.back().turn[0][0] = -1;
    }
    crops.emplace_back(op::Anchor{.slice = -1});
    Graph graph(Mode::kInference, DType::kF32);
    const Tensor input = crops_input(graph, static_cast<int>(crops.size()));
    const VolumeTensors volumes = resident.tensors(graph);
    const auto images = [&](float scale) { return crop_images(input, volumes, framing, {.scale = scale}); };
    mean.record(input, volumes, {images(logit_scale), images(flip_scale)});
    Program program(graph, device);
    program.write_bytes(input, std::as_bytes(std::span(crops)));
    program.run();
  }

  std::vector<float> in_brain(const std::function<double(double)>& of_intensity) const {
    std::vector<float> values(voxels, Logits::kBackground);
    for (std::int64_t i = 0; i < voxels; ++i) {
      if (scan.labels[i] != 0) values[i] = static_cast<float>(of_intensity(scan.voxels[i] * kVoxelUnit));
    }
    return values;
  }

  HostDevice device;
  const Scan scan = random_scan({9, 8, 7});
  const std::int64_t voxels = std::ssize(scan.labels);
  ResidentScans resident{device, voxels, 1};
};

TEST_F(Gathering, UndoesCroppingAndForgetsTheLastScan) {
  LogitMean mean(Network(spec_of("compact")), device, 2 * voxels);
  add_plane(mean, 0, NAN, 0);
  EXPECT_THROW(mean.take(voxels).require_finite(), Error);

  for (int normal = 0; normal < 3; ++normal) add_plane(mean, normal, 1.0F + 3.0F * normal, 0);
  const Logits logits = mean.take(voxels);
  EXPECT_EQ(logits.values, in_brain([](double x) { return 4 * x; }));
  EXPECT_TRUE(logits.flips.empty());
  EXPECT_NO_THROW(logits.require_finite());
}

TEST_F(Gathering, WeighsEachPlaneByItsReliability) {
  LogitMean mean(Network(spec_of("compact", true)), device, voxels);
  add_plane(mean, 2, 1, 2);
  add_plane(mean, 0, 5, -1);
  const Logits logits = mean.take(voxels);
  const auto mixed = [&](double first, double second) {
    return in_brain([=](double x) {
      const double a = std::log(1 + std::exp(-2 * x)), b = std::log(1 + std::exp(x));
      return (a * first + b * second) * x / (a + b);
    });
  };
  EXPECT_LT(relative_error(logits.values, mixed(1, 5)), 1e-6);
  EXPECT_LT(relative_error(logits.flips, mixed(2, -1)), 1e-6);
}

// Bilinear interpolation gives a ramp back exactly, between the centres of the outer cells.
TEST_F(Gathering, InterpolatesBetweenCells) {
  const Network network(spec_of("multiscale"));
  LogitMean mean(network, device, voxels);
  const int side = 2 * network.architecture().cell;  // the slice is stretched over two cells each way
  const op::Crop crop{slice_anchor(scan, 0, kAxial, 3, {{side, side}, side, side})};
  Graph graph(Mode::kInference, DType::kF32);
  const Tensor input = crops_input(graph, 1), map = graph.input({1, 2, 2, 1}, DType::kF32);
  mean.record(input, resident.tensors(graph), {map});
  Program program(graph, device);
  program.write_bytes(input, std::as_bytes(std::span(&crop, 1)));
  program.write(map, std::vector<float>{0, 1, 10, 11});
  program.run();

  std::vector<float> expected(voxels, Logits::kBackground);
  const auto place = [](int voxel, int count) {
    return std::clamp(2 * (voxel + 0.5) / count - 0.5, 0.0, 1.0);
  };
  for (int y = 0; y < 8; ++y) {
    for (int x = 0; x < 9; ++x) {
      const std::int64_t i = scan.grid().offset(x, y, 3);
      if (scan.labels[i] != 0) expected[i] = static_cast<float>(place(x, 9) + 10 * place(y, 8));
    }
  }
  EXPECT_LT(relative_error(mean.take(voxels).values, expected), 1e-6);
}

// Counts the calls for which a GPU's host would wait.
struct CountingGpu : HostDevice {
  bool is_gpu() const override { return true; }
  void upload(void* target, const void* source, std::size_t bytes) override {
    ++uploads;
    HostDevice::upload(target, source, bytes);
  }
  void download(void* target, const void* source, std::size_t bytes) override {
    ++downloads;
    HostDevice::download(target, source, bytes);
  }
  void copy_within(void* target, const void* source, std::size_t bytes) override {
    if (++batches == failing_batch) throw Error("a planted fault");
    HostDevice::upload(target, source, bytes);
  }
  Kernel prepare(const Call& call) override {
    plans += call.op == op::AddLogits::kName ? 1 : 0;
    return HostDevice::prepare(call);
  }

  int uploads = 0, downloads = 0, plans = 0, batches = 0, failing_batch = 0;
};

class OnAGpu : public ::testing::Test {
 protected:
  OnAGpu() { store.load(network.parameters().initial_values(1)); }

  CountingGpu gpu;
  const Network network{spec_of("compact")};
  ParameterStore store{network.parameters(), gpu, DType::kF32};
  Segmenter segmenter{network, store, Fusion::kOn};
  const Scan scan = random_scan({9, 8, 7}), other = random_scan({4, 35, 5});
};

TEST_F(OnAGpu, OnePlanServesBothScansAndEachIsDownloadedOnce) {
  segmenter(scan, Grade::kUnknown);
  gpu.uploads = gpu.downloads = gpu.batches = 0;
  segmenter(other, Grade::kUnknown);
  EXPECT_EQ(gpu.plans, 1);
  EXPECT_EQ(gpu.batches, 4);
  EXPECT_EQ(gpu.uploads, 4);  // the voxels, the labels, their entry, and all the crops
  EXPECT_EQ(gpu.downloads, 1);
}

TEST_F(OnAGpu, EarlierScansAndFailuresLeaveNoTrace) {
  const std::vector<float> first = segmenter(scan, Grade::kUnknown).values;
  segmenter(other, Grade::kUnknown);
  EXPECT_EQ(segmenter(scan, Grade::kUnknown).values, first);
  gpu.failing_batch = gpu.batches + 2;
  EXPECT_THROW(segmenter(other, Grade::kUnknown), Error);
  EXPECT_EQ(segmenter(scan, Grade::kUnknown).values, first);
}

TEST(CaseWorkers, FollowTheThreadsAndTheMemory) {
  using ::testing::FieldsAre;
  EXPECT_THAT(share_threads(true, 16, 100), FieldsAre(8, 2));
  EXPECT_THAT(share_threads(true, 16, 3), FieldsAre(3, 5));
  EXPECT_THAT(share_threads(true, 16, 0), FieldsAre(1, 16));
  EXPECT_THAT(share_threads(true, 1, 100), FieldsAre(1, 1));
  EXPECT_THAT(share_threads(false, 16, 100), FieldsAre(2, 16));
  EXPECT_THAT(share_threads(false, 2, 100), FieldsAre(2, 2));
}

}  // namespace
}  // namespace gyrus::testing
