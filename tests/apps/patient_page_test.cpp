// The pages and masks that `predict` writes for a patient, from real calls.
#include <fmt/core.h>

#include "tests/apps/process.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

class PatientPage : public Commands {
 protected:
  void SetUp() override {
    Commands::SetUp();
    run("train data --out run --steps 80 --batch 4 --crop 24");
  }
};

// The width and height, in voxels, of what is marked on one slice.
std::string marked_extent(const Mask& mask, int z) {
  Box box;
  for (int y = 0; y < mask.grid.size[1]; ++y) {
    for (int x = 0; x < mask.grid.size[0]; ++x) {
      if (mask.at(x, y, z) != 0) box.include({{x, y, z}, {x + 1, y + 1, z + 1}});
    }
  }
  return fmt::format("{},{}", box.size()[0], box.size()[1]);
}

TEST_F(PatientPage, StepsThroughSlicesInABrowser) {
  if (Process("sh -c 'command -v chromium'").wait() != 0) GTEST_SKIP() << "chromium is not installed";
  const std::string patient = "</script><b>A/B";
  std::string table = "case,patient,flair,t1,t1ce,t2\n";
  for (const auto& [id, from] : {std::pair{"v2", "Phantom_0_002"}, {"v10", kFirst}}) {
    copy_case(from, id);
    table += fmt::format("{0},{1},{0}/flair.nii,{0}/t1.nii,{0}/t1ce.nii,{0}/t2.nii\n", id, patient);
  }
  write_file("cases.csv", table);
  for (const char* id : {"v10", "v2"}) {
    write_file("one.txt", id);
    run("predict cases.csv --cases one.txt --model run --out masks");
  }

  fs::copy(Path(GYRUS_SOURCE_DIR) / "tests/apps/page_in_browser.html", ".");
  // Containers run tests as root, which the browser's sandbox refuses.
  Process browser(
      "timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--no-first-run --user-data-dir=profile --allow-file-access-from-files --enable-logging=stderr "
      "--virtual-time-budget=20000 --dump-dom page_in_browser.html");
  ASSERT_EQ(browser.wait(), 0) << browser.errors();
  EXPECT_THAT(browser.errors(), Not(HasSubstr("Uncaught")));
  const std::string seen = browser.output();
  const std::size_t at = seen.find("\nfirst=");
  ASSERT_NE(at, std::string::npos) << seen;
  const int first = std::stoi(seen.substr(at + 7));

  const Mask mask = predicted_mask("masks", "v10");
  const double ml = static_cast<double>(whole_tumour().count(mask.voxels)) * mask.grid.voxel_mm3() / 1000;
  ASSERT_GT(ml, 0);
  EXPECT_THAT(seen, HasSubstr("title=Patient &lt;/script&gt;&lt;b&gt;A/B\nviewers=2\ncurves=3\n"
                              "channels=FLAIR,T1ce\nlegend=oedema,"));
  EXPECT_THAT(seen, HasSubstr(fmt::format("volume={:.{}f}\n", ml, ml < 10 ? 2 : 1)));
  EXPECT_THAT(seen, HasSubstr("outline=" + marked_extent(mask, first - 1) + "\n"));
  EXPECT_THAT(
      seen, HasSubstr(fmt::format("after key={}\npicture changed=true\nafter wheel={}\nis as before=true\n"
                                  "lowest is bare=true\noutlines=none\npicture fits=true\noutside files=0\n",
                                  first + 1, first)));
}

TEST_F(PatientPage, ACaseWithoutT1ceGetsTheWholeTumourOnEachGrid) {
  copy_case(kFirst, "p1");
  fs::remove("p1/t1ce.nii");
  const Volume<float> t2 = NiftiImage(Path("p1/t2.nii")).read_frame();
  Grid flipped = t2.grid;
  flipped.to_world = flipped.to_world * Affine::scaling({-1, 1, 1}, {flipped.size[0] - 1.0, 0, 0});
  write_nifti("p1/t2.nii", realign(t2, flipped), NiftiHeader::for_grid(flipped));
  run("predict p1 --model run --out masks --each-grid --probabilities");

  const Mask mask = predicted_mask("masks", "p1");
  ASSERT_GT(whole_tumour().count(mask.voxels), 0);
  EXPECT_EQ(predicted_mask("masks/grids", "p1_t1").voxels, mask.voxels);
  EXPECT_EQ(predicted_mask("masks/grids", "p1_t2").voxels, realign(mask, flipped).voxels);
  EXPECT_TRUE(fs::exists("masks/probabilities/p1_whole.nii.gz"));
  EXPECT_FALSE(fs::exists("masks/probabilities/p1_core.nii.gz"));
  EXPECT_THAT(text_of("masks/volumes.csv"), HasSubstr(",,,p1,,"));
  const std::string page = text_of("masks/patients/p1.html");
  EXPECT_THAT(page, HasSubstr("only the whole tumour is reported"));
  EXPECT_THAT(page, HasSubstr("<figcaption>T2<"));
  EXPECT_THAT(page, Not(HasSubstr("</i>oedema")));
}

}  // namespace
}  // namespace gyrus::testing
