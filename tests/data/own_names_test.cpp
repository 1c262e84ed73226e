// Channels and labels under names of the user's own.
#include <gmock/gmock.h>

#include "data/preparation/intensities.h"
#include "data/preparation/scan_statistics.h"
#include "data/tables/text.h"
#include "tests/data/samples.h"
#include "tests/support/organs.h"

namespace gyrus::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Writes each file for the cases p1 and p2, which stand for "#", and says what is found.
std::string found_in(const std::vector<std::string>& files, const ChannelHints& hints = {}) {
  const ScratchFolder folder;
  for (const char* id : {"p1", "p2"}) {
    for (std::string file : files) {
      while (file.contains('#')) file.replace(file.find('#'), 1, id);
      save(folder / (file + ".nii"), Volume<float>(Grid{{2, 2, 2}}));
    }
  }
  Findings findings;
  std::vector<std::string> cases;
  for (const Case& scan_case : open_dataset(folder.path(), findings, hints).cases) {
    cases.push_back(scan_case.id);
    for (const auto& entry : scan_case.images) cases.back() += " " + entry.first;
    if (scan_case.mask) cases.back() += " mask";
  }
  return join(cases, "; ");
}

TEST(OwnNames, AreFoundInFolders) {
  EXPECT_EQ(found_in({"#/ct", "#/PET", "#/label"}), "p1 ct PET mask; p2 ct PET mask");
  EXPECT_EQ(found_in({"#/#_t2", "#/#_dwi_b0", "#/#_seg"}), "p1 t2 dwi_b0 mask; p2 t2 dwi_b0 mask");
  EXPECT_EQ(found_in({"#_ct", "#_seg"}), "p1 ct mask; p2 ct mask");
  EXPECT_EQ(found_in({"#", "#_seg"}), "p1 image mask; p2 image mask");
  EXPECT_EQ(found_in({"images/#", "masks/#_mask"}), "p1 image mask; p2 image mask");
  EXPECT_EQ(found_in({"images/#", "labels/#"}), "p1 image mask; p2 image mask");
  EXPECT_EQ(found_in({"#/ct", "#/seg", "#/liver_mask_rater2", "#/prediction"}), "p1 ct mask; p2 ct mask")
      << "labels never become an input";
}

TEST(OwnNames, OfAModelFindItsImages) {
  const ChannelHints two{{"PET", "ct"}, true}, one{{"ct"}, true};
  EXPECT_EQ(found_in({"#/CT", "#/pet"}, two), "p1 ct PET; p2 ct PET");
  EXPECT_EQ(found_in({"#_0000", "#_0001"}, two), "p1 ct PET; p2 ct PET");
  EXPECT_EQ(found_in({"#/scan"}, one), "p1 ct; p2 ct");
  EXPECT_EQ(found_in({"#_T1w"}, one), "p1_T1w ct; p2_T1w ct");
  EXPECT_EQ(found_in({"#_0000", "#_0001"}, one), "p1_0000 ct; p1_0001 ct; p2_0000 ct; p2_0001 ct");
  EXPECT_EQ(found_in({"#/flair", "#/roi_b", "#/seg"}, {{"flair"}}), "p1 flair mask; p2 flair mask");
}

TEST(OwnNames, AreFoundInATablesColumns) {
  const ScratchFolder folder;
  write_file(folder / "cases.csv", "Case;CT path;Age;Label\np1;a.nii.gz;61;b.nii.gz\n");
  Findings findings;
  EXPECT_THAT(open_dataset(folder / "cases.csv", findings).channels, ElementsAre("ct"));
}

TEST(OwnNames, OfLabelsAreNotTakenForABrainTumours) {
  const auto scheme = [](const std::vector<std::string>& channels, const std::string& labels) {
    const ScratchFolder folder;
    write_organs(folder.path(), 1, channels, labels);
    return mask_scheme(open_dataset(folder.path()));
  };
  EXPECT_EQ(scheme({"CT"}, R"({"0": "background", "1": "tumour"})").text(), "tumour=1");
  EXPECT_EQ(scheme({"T2", "ADC"}, R"({"lesion": 1})").text(), "lesion=1");
  EXPECT_EQ(scheme({"T2"}, R"({"kidney": 1, "cyst": 2, "ignore": 3})").text(),
            "kidney=1,cyst=2,unlabelled=3");
  EXPECT_FALSE(scheme({"T2"}, R"({"whole prostate": 1, "lesion": 2})").is_tumour);
  EXPECT_TRUE(scheme({"FLAIR", "ADC"}, R"({"edema": 1, "enhancing": 2})").is_tumour);
  EXPECT_THAT(refusal([] { parse_labels("necrosys=1,oedema=2,enhancing=4"); }), HasSubstr("'necrosys'"));
}

TEST(NamedSchemes, GiveEveryValueBackAndRefuseTooMany) {
  std::vector<NamedValues> labels;
  for (int value = 1; value <= LabelScheme::kMostClasses; ++value)
    labels.push_back({std::to_string(value), {2 * value}});
  const LabelScheme scheme = named_scheme(labels);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::uint8_t label = scheme.decode(labels[i].values[0]).value() | kInside;
    EXPECT_TRUE(is_foreground(label));
    EXPECT_EQ(scheme.encode(label), labels[i].values[0]);
    EXPECT_EQ(scheme.values_in(scheme.regions[i]), labels[i].values);
  }
  labels.push_back({"one more", {1}});
  EXPECT_THAT(refusal([&] { named_scheme(labels); }), HasSubstr("more than 125"));
}

TEST(NamedSchemes, TranslateBetweenNestedAndExclusiveRegions) {
  const LabelScheme nested = parse_labels("liver=1+2,cancer=2"), exclusive = parse_labels("cancer=1,liver=2");
  std::vector<std::uint8_t> labels{0, *nested.decode(1), *nested.decode(2)};
  const std::vector<std::uint8_t> before = labels;
  translate_labels(labels, nested, exclusive);
  EXPECT_THAT(labels, ElementsAre(0, *exclusive.decode(2), *exclusive.decode(1)));
  translate_labels(labels, exclusive, nested);
  EXPECT_EQ(labels, before);
}

class OwnImages : public ::testing::Test {
 protected:
  Scan load(const Organs& organs, std::optional<Spacing> spacing = {}) const {
    save(folder_ / "mr.nii", organs.image);
    save(folder_ / "seg.nii", organs.mask);
    return load_scan(open_dataset(folder_.path()).cases[0],
                     {channels_named({"mr"}, Normalisation::kPerImage), spacing, Anatomy::kAny, true},
                     scheme_);
  }

  ScratchFolder folder_;
  LabelScheme scheme_ = parse_labels("ball=1,centre=2,box=5");
};

TEST_F(OwnImages, DoNotChangeWithScaleOffsetAxisOrderOrPadding) {
  for (int seed = 0; seed < 5; ++seed) {
    Random random(seed);
    Organs organs(seed);
    const Scan expected = load(organs);
    const float scale = random.uniform(0.01F, 50), offset = random.uniform(0, 100) * scale;
    for (float& value : organs.image.voxels) value = value * scale + offset;
    organs.image =
        shuffle_axes(realign(organs.image, organs.image.grid.cropped({{-3, 0, -1}, {20, 25, 22}})), random);
    const Scan scan = load(organs);
    ASSERT_EQ(scan.labels, expected.labels);
    for (std::size_t i = 0; i < scan.voxels.size(); ++i) ASSERT_NEAR(scan.voxels[i], expected.voxels[i], 2);
  }
}

TEST_F(OwnImages, KeepTheirLabelsVolumesAtOtherSpacings) {
  const Organs organs(0, {{40, 40, 40}});
  const Scan own = load(organs);
  for (const float mm : {0.7F, 1.6F}) {
    const Scan scan = load(organs, Spacing{mm, mm, mm});
    for (const Region& region : scheme_.regions) {
      const auto mm3 = static_cast<double>(region.count(own.labels));
      EXPECT_NEAR(region.count(scan.labels) * std::pow(mm, 3), mm3, 0.1 * mm3)
          << region.name() << " at " << mm;
    }
  }
}

TEST_F(OwnImages, DoNotIncludeASecondMask) {
  load(Organs(0));
  save(folder_ / "liver.nii", Organs(1).mask);
  EXPECT_THAT(open_dataset(folder_.path()).channels, ElementsAre("mr"));
}

TEST_F(OwnImages, AreKnownAsCtByTheirAir) {
  Organs organs(0);
  load(organs);
  const auto planned = [&] { return plan_channel("mr", open_dataset(folder_.path()).cases, scheme_); };
  EXPECT_EQ(planned().normalisation, Normalisation::kPerImage);
  std::fill_n(organs.image.voxels.begin(), 300, -1000);
  load(organs);
  EXPECT_EQ(planned().normalisation, Normalisation::kFixed);
  EXPECT_GT(planned().window.low, -200) << "the window is that of the labelled voxels";
}

TEST_F(OwnImages, AreNotMirroredIfALabelKeepsToOneSide) {
  std::vector<Scan> anywhere, sided;
  for (int seed = 0; seed < 8; ++seed) {
    Organs organs(seed);
    anywhere.push_back(load(organs));
    for (std::size_t i = 0; i < organs.mask.voxels.size(); ++i) {
      if (organs.mask.voxels[i] != 0) organs.mask.voxels[i] = i % 18 < 9 ? Organs::kBall : Organs::kBox;
    }
    sided.push_back(load(organs));
  }
  const CaseIndices all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_FALSE(has_sided_class(anywhere, all));
  EXPECT_TRUE(has_sided_class(sided, all));
}

}  // namespace
}  // namespace gyrus::testing
