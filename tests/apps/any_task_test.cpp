// Data sets that are not BraTS, through each command.
#include <gyrus/prediction.h>

#include "tests/apps/workspace.h"
#include "tests/support/organs.h"

namespace gyrus::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
namespace fs = std::filesystem;

class AnyTask : public Commands {
 protected:
  void SetUp() override {
    Commands::SetUp();
    write_file("held.txt", "organs_0\n");
  }

  static std::vector<float> voxels_of(const Path& file) { return read_image(file)->read_frame().voxels; }

  // Trains, predicts and scores the held-out case.
  static void go_through(const std::string& training) {
    run("train organs --out run --holdout held.txt " + training);
    run("predict organs --model run --out masks --cases held.txt --probabilities --uncertainty");
    run("evaluate masks organs --out scores");
  }
};

TEST_F(AnyTask, ExclusiveLabelsGetAUNetASoftmaxAndTheirOwnNames) {
  write_organs("organs", 5, {"MRI"});
  EXPECT_THAT(run("inspect organs"), HasSubstr("Centre ml"));
  go_through("--steps 120");
  const ModelSpec spec = read_model("run/model.h5").spec;
  EXPECT_EQ(spec.architecture->name, "unet3d");
  EXPECT_TRUE(spec.task.is_exclusive());
  for (const char* region : {"Ball", "Centre", "box/lid"})
    EXPECT_GT(mean_dice("scores", region), 0.85) << region;
  EXPECT_THAT(text_of("masks/volumes.csv"), HasSubstr("case,Ball_ml,Centre_ml,box/lid_ml"));
  EXPECT_THAT(run("compare scores scores"), HasSubstr("Centre"));

  // The mask has the data set's values, and is the likeliest class.
  const std::vector<float> mask = voxels_of("masks/organs_0.nii.gz"),
                           box = voxels_of("masks/probabilities/organs_0_box%2Flid.nii.gz"),
                           ball = voxels_of("masks/probabilities/organs_0_Ball.nii.gz");
  EXPECT_THAT(std::set(mask.begin(), mask.end()), ElementsAre(0, 1, 2, 5));
  for (std::size_t i = 0; i < mask.size(); ++i) {
    ASSERT_LE(box[i] + ball[i], 1.0001);
    ASSERT_TRUE(mask[i] != 5 || box[i] >= ball[i]);
  }

  // Other values for the same names score the same.
  run("predict organs --model run --out other --cases held.txt --labels box/lid=1,Ball=7,Centre=3");
  run("evaluate other organs --out other-scores");
  EXPECT_EQ(text_of("other-scores/cases.csv"), text_of("scores/cases.csv"));

  // A plain folder of images, or one image, needs no description.
  fs::create_directory("new");
  fs::copy("organs/imagesTr/organs_0_0000.nii", "new/fresh_7.nii");
  run("predict new --model run --out from-folder");
  run("predict new/fresh_7.nii --model run --out from-file");
  EXPECT_EQ(voxels_of("from-folder/fresh_7.nii.gz"), mask);
  EXPECT_EQ(voxels_of("from-file/fresh_7.nii.gz"), mask);
}

TEST_F(AnyTask, OverlappingLabelsOfTenChannelsOfCtGetSigmoids) {
  write_organs("organs", 5, std::vector<std::string>(10, "CT"),
               R"({"background": 0, "ball": [1, 2], "centre": 2, "box": 5})", -1000);
  go_through("--steps 250 --net compact --crop 24 --batch 4");
  const Task task = read_model("run/model.h5").spec.task;
  EXPECT_FALSE(task.is_exclusive());
  ASSERT_EQ(task.preprocessing.channels.size(), 10);
  EXPECT_EQ(task.preprocessing.channels[9].normalisation, Normalisation::kFixed);
  EXPECT_GT(task.preprocessing.channels[9].window.high, 1900);
  for (const char* region : {"ball", "centre", "box"}) EXPECT_GT(mean_dice("scores", region), 0.8) << region;
}

TEST_F(AnyTask, EveryNetworkTakesThemAndFineTunesToOtherLabels) {
  write_organs("organs", 3, {"T2", "ADC"});
  for (const char* net : {"multiscale", "deepscan", "unet3d"}) {
    SCOPED_TRACE(net);
    go_through(fmt::format("--net {} --steps 1 --batch 2 --crop 16", net));
    EXPECT_THAT(text_of("scores/cases.csv"), HasSubstr("Centre"));
    run("train organs --out child --from run --steps 1 --batch 2 --modalities adc --labels all=1-5");
    // Its one channel is the second of each case.
    run("predict organs/imagesTr --model child --out described");
    fs::copy("organs/imagesTr", "bare");
    run("predict bare --model child --out numbered");
    EXPECT_EQ(text_of("numbered/organs_0.nii.gz"), text_of("described/organs_0.nii.gz"));
    EXPECT_THAT(names_of(read_model("child/model.h5").spec.task.targets), ElementsAre("all"));
    for (const char* folder : {"run", "masks", "scores", "child", "described", "bare", "numbered"})
      fs::remove_all(folder);
  }
}

TEST_F(AnyTask, SliceLabelsAndTheWeakExperimentTakeThem) {
  write_organs("organs", 5, {"MRI"});
  run("weak organs --out weak --holdout held.txt --steps 4 --batch 2 --contours 8");
  run("predict organs --model weak --out masks --cases held.txt");
  run("evaluate masks organs --out scores");
  EXPECT_THAT(text_of("scores/cases.csv"), HasSubstr("foreground"));

  fs::remove("organs/labelsTr/organs_4.nii.gz");
  write_file("slices.csv", "case,first,last\norgans_4,1,19\n");
  run("train organs --out run --steps 8 --slices slices.csv --slice-base 0");
  EXPECT_THAT(text_of("run/log.csv"), HasSubstr("self-training 3"));
}

TEST_F(AnyTask, UnlabelledVoxelsTeachNothing) {
  // Every box is unlabelled in the second data set, and background in the first.
  for (const char* meaning : {"background", "unlabelled"}) {
    write_organs(meaning, 3, {"MRI"});
    run(fmt::format("train {0} --out {0}-run --steps 60 --labels bright=1,{1}=2+5", meaning,
                    meaning[0] == 'b' ? "ignore" : meaning));
    run(fmt::format("predict {0} --model {0}-run --out {0}-masks --probabilities", meaning));
  }
  const Organs truth(0);
  const auto in_the_box = [&](const std::string& meaning) {
    const std::vector<float> chances = voxels_of(meaning + "-masks/probabilities/organs_0_bright.nii.gz");
    double sum = 0;
    for (std::size_t i = 0; i < chances.size(); ++i)
      sum += truth.mask.voxels[i] == Organs::kBox ? chances[i] : 0;
    return sum / static_cast<double>(std::ranges::count(truth.mask.voxels, Organs::kBox));
  };
  EXPECT_LT(in_the_box("background"), 0.5);
  EXPECT_GT(in_the_box("unlabelled"), 0.5);
}

TEST_F(AnyTask, AUNetTakesBrainTumoursAndThickSlicesAndRepeatsItsBits) {
  for (const char* out : {"one", "two"})
    run(fmt::format("train data --out {} --net unet3d --spacing 5 5 15 --steps 3", out));
  EXPECT_EQ(text_of("one/model.h5"), text_of("two/model.h5"));
  const NetworkPlan plan = read_model("one/model.h5").spec.plan;
  EXPECT_EQ(plan.levels.at(0).kernel.d, 1);
  EXPECT_EQ(plan.levels.at(1).stride.d, 1);
  EXPECT_EQ(plan.levels.at(1).kernel.d, 3);
  EXPECT_THAT(run("predict data --model one --out masks --cases test.txt"), HasSubstr("enhancing_ml"));
}

TEST_F(AnyTask, APredictorGivesTheCommandsMaskFromArraysAndRefusesDamage) {
  write_organs("organs", 3, {"MRI"});
  go_through("--steps 20");
  const Predictor predictor("run", {.device = "cpu"});
  EXPECT_THAT(predictor.channels(), ElementsAre("MRI"));
  const Volume<float> image = Organs(0).image;
  const Geometry geometry{image.grid.size, image.grid.to_world.rows};
  const Segmentation result = predictor.predict({{"mri", image.voxels}}, geometry);
  EXPECT_EQ(std::vector<float>(result.mask.begin(), result.mask.end()), voxels_of("masks/organs_0.nii.gz"));
  EXPECT_DOUBLE_EQ(result.volumes_ml.at(0).second,
                   std::ranges::count(result.mask, 1) * 1.5 * 1.5 * 1.5 / 1000);
  EXPECT_THAT(refusal([&] { predictor.predict({{"CT", image.voxels}}, geometry); }), HasSubstr("no MRI"));
  EXPECT_THAT(refusal([&] { predictor.predict({{"MRI", image.voxels}}, {{2, 2, 2}}); }),
              HasSubstr("do not fill"));

  // HDF5 keeps its own structures among the first bytes.
  const std::string sound = text_of("run/model.h5");
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    std::string bytes = sound;
    for (int i = 0; i < 8; ++i) bytes[random.below(20000)] ^= static_cast<char>(1 + random.below(255));
    write_file("damaged.h5", bytes);
    EXPECT_THAT(refusal([] { Predictor("damaged.h5", {.device = "cpu"}).channels(); }),
                HasSubstr("damaged.h5"));
  }
}

}  // namespace
}  // namespace gyrus::testing
