#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "data/images/mask.h"
#include "models/model.h"
#include "tests/support/files.h"

namespace gyrus::testing {

// Runs commands as a user would, on the CPU, in a scratch folder that holds six small phantoms in data/ and
// the first two of their names in test.txt. Case 1 is in `kFirst`.
class Commands : public ::testing::Test {
 protected:
  static constexpr const char* kFirst = "Phantom_0_001";

  void SetUp() override;
  void TearDown() override;

  // Returns standard output, and fails the test unless the exit status is `status`.
  static std::string run(const std::string& line, int status = 0);
  // The message of the InputError.
  static std::string refused(const std::string& line);

  // Notes each case's tumour slices in slices.csv, and removes the masks of all but the first `masks` cases.
  static void keep_slice_labels(int masks);

  static std::string text_of(const Path& file) { return read_file(file, 1 << 26); }
  static Case find_case(const Path& data, const std::string& id);
  static Mask predicted_mask(const Path& folder, const std::string& id);
  // Writes the images of a case in data/ to `folder` under plain names, and with `change` if there is one.
  static void copy_case(const std::string& id, const Path& folder,
                        const std::function<Volume<float>(const Volume<float>&)>& change = {});
  static bool has_seen(const ModelSpec& model, Case scan_case);
  // The mean of a region's Dice in an evaluation.
  static double mean_dice(const Path& evaluation, const std::string& region);

 private:
  ScratchFolder folder_;
  Path previous_ = std::filesystem::current_path();
};

}  // namespace gyrus::testing
