#include "tests/apps/workspace.h"

#include <fmt/core.h>

#include <set>

#include "apps/command_line.h"
#include "data/preparation/scan.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"
#include "eval/scoring/statistics.h"

namespace gyrus::testing {
namespace {

int run_line(const std::string& line) { return run_command(split(line + " --device cpu", " ")); }

}  // namespace

void Commands::SetUp() {
  std::filesystem::current_path(folder_.path());
  run("phantom --out data --cases 6 --size 32 36 28 --lgg-share 0.5");
  write_file("test.txt", "Phantom_0_001\nPhantom_0_002\n");
}

void Commands::TearDown() { std::filesystem::current_path(previous_); }

std::string Commands::run(const std::string& line, int status) {
  ::testing::internal::CaptureStdout();
  try {
    EXPECT_EQ(run_line(line), status) << line;
  } catch (const std::exception& error) {
    ::testing::internal::GetCapturedStdout();
    throw std::runtime_error(line + ": " + error.what());
  }
  return ::testing::internal::GetCapturedStdout();
}

std::string Commands::refused(const std::string& line) {
  return refusal([&] { run_line(line); });
}

void Commands::keep_slice_labels(int masks) {
  std::string table = "case,first,last\n";
  for (const Case& scan_case : open_dataset("data").cases) {
    const Mask mask = read_mask(scan_case, brats2018_scheme());
    const std::size_t area = mask.voxels.size() / mask.grid.size[2];
    std::set<std::size_t> slices;
    for (std::size_t i = 0; i < mask.voxels.size(); ++i) {
      if (mask.voxels[i] != 0) slices.insert(i / area);
    }
    for (const std::size_t z : slices) table += fmt::format("{},{},{}\n", scan_case.id, z, z);
    if (masks-- <= 0) std::filesystem::remove(*scan_case.mask);
  }
  write_file("slices.csv", table);
}

Case Commands::find_case(const Path& data, const std::string& id) {
  const Dataset found = open_dataset(data);
  return found.cases.at(CaseFinder(found.cases)(id).value());
}

Mask Commands::predicted_mask(const Path& folder, const std::string& id) {
  return read_mask(folder / (id + ".nii.gz"), brats2018_scheme());
}

void Commands::copy_case(const std::string& id, const Path& folder,
                         const std::function<Volume<float>(const Volume<float>&)>& change) {
  for (const auto& [modality, file] : find_case("data", id).images) {
    Volume<float> image = NiftiImage(file.path).read_frame();
    if (change) image = change(image);
    write_nifti(folder / fmt::format("{}.nii", modality), image, NiftiHeader::for_grid(image.grid));
  }
}

bool Commands::has_seen(const ModelSpec& model, Case scan_case) {
  scan_case.content = load_scan(scan_case, model.task.preprocessing).content();
  return model.has_seen(scan_case);
}

double Commands::mean_dice(const Path& evaluation, const std::string& region) {
  const Spreadsheet sheet = read_spreadsheet(evaluation / "cases.csv", {"region", "dice"});
  std::vector<double> dice;
  for (const SheetRow& row : sheet.rows()) {
    if (sheet.cell(row, "region") == region) dice.push_back(sheet.number(row, "dice"));
  }
  return mean(dice);
}

}  // namespace gyrus::testing
