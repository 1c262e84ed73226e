#include <fmt/core.h>

#include <cmath>
#include <map>
#include <sstream>

#include "tests/apps/process.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;

class Predict : public Commands {
 protected:
  // All that a user sees of a call, by file name.
  static std::map<std::string, std::string> outcome(int threads) {
    const std::string folder = fmt::format("masks-{}", threads);
    Process process(gyrus(
        fmt::format("predict data --model model.h5 --probabilities --out {} --threads {}", folder, threads)));
    EXPECT_EQ(process.wait(), 2);
    std::map<std::string, std::string> seen{{"output", process.output()}};
    std::istringstream errors(process.errors());
    for (std::string line; std::getline(errors, line);) {
      // Progress comes by the clock, and the report's path has the folder's name.
      if (!line.starts_with("predict: ") && !line.starts_with("Report: ")) seen["errors"] += line + "\n";
    }
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) seen[entry.path().lexically_relative(folder)] = text_of(entry.path());
    }
    return seen;
  }
  static Path flair_of(const std::string& id) { return find_case("data", id).images.at("flair").path; }
};

// Four threads overlap two cases, and one thread takes them in turn.
TEST_F(Predict, OverlappingCasesChangesNoFileOrMessage) {
  fs::copy(Path(GYRUS_SOURCE_DIR) / "tests/apps/format-1/model.h5.gz", ".");
  errors_of("gzip -d model.h5.gz");
  for (const char* id : {"Phantom_0_001", "Phantom_0_003"}) {
    const NiftiImage image(flair_of(id));
    Volume<float> volume = image.read_frame();
    volume.voxels[0] = NAN;
    write_nifti(flair_of(id), volume, image.header());
  }
  fs::resize_file(flair_of("Phantom_0_002"), fs::file_size(flair_of("Phantom_0_002")) / 2);

  const auto in_turn = outcome(1);
  EXPECT_THAT(
      in_turn.at("errors"),
      ContainsRegex("warning: .*_001.*NaN.*error: .*_002.*warning: .*_003.*NaN.*1 of 6 cases failed"));
  EXPECT_TRUE(in_turn.contains("Phantom_0_006.nii.gz"));
  const auto overlapped = outcome(4);
  EXPECT_EQ(overlapped.size(), in_turn.size());
  for (const auto& [name, bytes] : in_turn) EXPECT_TRUE(overlapped.at(name) == bytes) << name;
}

}  // namespace
}  // namespace gyrus::testing
