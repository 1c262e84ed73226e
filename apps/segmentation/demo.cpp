#include "apps/segmentation/demo.h"

#include <algorithm>

#include "apps/command_line.h"
#include "apps/distributed.h"
#include "base/log.h"
#include "base/random.h"
#include "data/preparation/scan.h"
#include "data/tables/splits.h"
#include "data/tables/text.h"
#include "eval/output_folder.h"

namespace gyrus {
namespace {

// These keep the whole demo under two minutes on two cores, however large the data set.
constexpr std::size_t kMostCases = 24;
constexpr float kFinestSpacing = 2;
constexpr const char* kTrainingMinutes = "1";

using Arguments = std::vector<std::string>;

// Shows each command as the user could type it.
int run_shown(Arguments arguments, const Arguments& more = {}) {
  arguments.insert(arguments.end(), more.begin(), more.end());
  inform("\n$ gyrus {}", join(arguments, " "));
  return run_command(arguments);
}

std::string case_list(const std::vector<Case>& cases, const CaseIndices& indices) {
  std::string text;
  for (const int i : indices) text += fmt::format("\"{}\"\n", cases[i].id);
  return text;
}

// Writes cases.txt and holdout.txt. Returns the spacing to train at.
Arguments choose_cases(const DemoOptions& options, const Path& data_path) {
  Dataset data = open_dataset(data_path);
  if (!options.cases.empty()) select_cases(data, options.cases);
  CaseIndices chosen = all_indices(data.cases);
  Random(options.seed).shuffle(chosen);
  chosen.resize(std::min(chosen.size(), kMostCases));
  std::ranges::sort(chosen);
  if (chosen.size() < 2)
    throw InputError("{}: has one case, and the demo needs one to train on and one to test on",
                     data_path.string());

  OutputFolder folder(options.out, "demo", {"cases.txt", "holdout.txt"});
  folder.write("cases.txt", case_list(data.cases, chosen));
  folder.write("holdout.txt",
               case_list(data.cases, take_validation(data.cases, chosen, 0.2, options.seed).test));
  if (!has_modality(data.channels)) return {};  // which may be far smaller than a brain
  Arguments spacing{"--spacing"};
  for (const float mm : median_spacing(pick(data.cases, chosen)))
    spacing.push_back(fmt::format("{:g}", std::max(mm, kFinestSpacing)));
  return spacing;
}

}  // namespace

int run_demo(const DemoOptions& options) {
  if (launched_copies() > 1)
    throw InputError("{} copies of `demo` were launched. Launch one, or use `gyrus train`",
                     launched_copies());
  const auto at = [&](const char* name) { return (options.out / name).string(); };
  const std::string data = options.data.empty() ? at("phantoms") : options.data.string(),
                    seed = std::to_string(options.seed);
  if (options.data.empty()) run_shown({"phantom", "--out", data, "--cases", "20", "--seed", seed});

  Arguments device{"--device", options.device.device, "--precision", options.device.precision};
  for (const std::string& choice : options.device.kernels) device.insert(device.end(), {"--kernel", choice});
  if (options.device.deterministic) device.emplace_back("--deterministic");
  if (!options.device.autotune) device.emplace_back("--no-autotune");
  if (!options.device.fuse) device.emplace_back("--no-fuse");
  Arguments training = choose_cases(options, data);
  training.insert(training.end(),
                  {options.steps > 0 ? "--steps" : "--minutes",
                   options.steps > 0 ? std::to_string(options.steps) : kTrainingMinutes, "--seed", seed});
  training.insert(training.end(), device.begin(), device.end());
  const Arguments labels = options.labels.empty() ? Arguments() : Arguments{"--labels", options.labels};
  training.insert(training.end(), labels.begin(), labels.end());

  int status = run_shown(
      {"train", data, "--out", at("run"), "--cases", at("cases.txt"), "--holdout", at("holdout.txt")},
      training);
  if (status == 0)
    status = run_shown(
        {"predict", data, "--model", at("run"), "--out", at("masks"), "--cases", at("holdout.txt")}, device);
  if (status == 0) status = run_shown({"evaluate", at("masks"), data, "--out", at("scores")}, labels);
  return status;
}

}  // namespace gyrus
