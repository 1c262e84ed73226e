#include "apps/engine/check.h"

#include <sys/utsname.h>

#include "base/disk_cache.h"
#include "base/log.h"
#include "diagnostics/checks/against_cpu.h"
#include "diagnostics/step_check.h"
#include "eval/reports/table.h"
#include "kernels/open_device.h"

namespace gyrus {
namespace {

// What the checks have found so far.
struct CheckResults {
  std::string text;
  int passed = 0, failed = 0;

  void show(const std::string& lines) {
    fmt::print("{}", lines);
    text += lines;
  }

  // `check` gives its verdict and a cell of the table. One that cannot run fails, and the others get their
  // turn.
  template <class Check>
  std::string judge(std::string_view name, DType precision, const Check& check) {
    try {
      const auto [agrees, details] = check();
      ++(agrees ? passed : failed);
      return fmt::format("{} {}", agrees ? "ok" : "FAILED", details);
    } catch (const std::runtime_error& error) {
      show(fmt::format("{} in {}: {}\n", name, name_of(precision), error.what()));
      ++failed;
      return "FAILED to run";
    }
  }
};

void check_op_cases(CheckResults& findings, Device& device, const std::vector<DType>& precisions) {
  std::vector<std::string> columns{"Case"};
  for (const DType precision : precisions)
    columns.push_back(fmt::format("Error in {} (limit {:.0e})", name_of(precision), tolerance(precision)));
  Table table(columns);
  for (const OpCase& op_case : op_cases()) {
    std::vector<Cell> row{op_case.name};
    for (const DType precision : precisions) {
      row.emplace_back(findings.judge(op_case.name, precision, [&] {
        const Agreement agreement = compare_with_cpu(op_case, device, precision);
        const std::string left_out =
            agreement.left_out > 0 ? fmt::format(", {} left out", agreement.left_out) : "";
        return std::pair(agreement.error < tolerance(precision),
                         fmt::format("{:.1e}{}", agreement.error, left_out));
      }));
    }
    table.add_row(row);
  }
  findings.show(table.text() + "\n");
}

// One network of each family.
void check_steps(CheckResults& findings, const Compute& compute) {
  for (const char* name : {"compact", "unet3d", "multiscale"}) {
    const std::string verdict = findings.judge(name, compute.precision, [&] {
      const StepAgreement agreement = compare_step_with_cpu(find_workload(name), compute);
      return std::pair(agreement.passed(), fmt::format("(at worst, {})", agreement.text()));
    });
    findings.show(fmt::format("A step of {} in {}: {}\n", name, name_of(compute.precision), verdict));
  }
}

// Those of the user's own runs too, so that the report shows the kernels that a bug was met with.
std::string trials_on(const Device& device) {
  std::string text =
      "\nTrials on this GPU with this build. Under each call are its kernel and all that were tried.\n";
  for (const char* topic : {kTimedTopic, kCheckedTopic}) {
    for (const std::string& entry : DiskCache(user_cache_folder(), topic, device.description()).entries())
      text += fmt::format("\n{}\n", entry);
  }
  return text;
}

std::string why_no_gpu() {
  try {
    open_device("cuda");
    return "";
  } catch (const InputError& error) {
    return fmt::format("{}\n", error.what());
  }
}

void run_checks(CheckResults& findings, const DeviceOptions& options) {
  const Compute compute = open_compute(options);
  Device& device = *compute.device;
  if (device.is_gpu()) {
    findings.show(device.description() + "\n\n");
    check_op_cases(findings, device, {DType::kF32, DType::kBF16, DType::kF16});
    check_steps(findings, compute);
  } else {
    findings.show("No GPU is in use, so only the CPU's fused ops are checked.\n\n");
    check_op_cases(findings, device, {DType::kF32, DType::kBF16});
  }
  findings.show(fmt::format("{} against the CPU's plain ones: {} passed, {} failed\n",
                            device.is_gpu() ? "The GPU's ops" : "The CPU's fused ops", findings.passed,
                            findings.failed));
  if (device.is_gpu()) findings.text += trials_on(device);
  if (!device.is_gpu() && options.device == "auto") findings.text += why_no_gpu();
}

}  // namespace

int run_check(const CheckOptions& options) {
  refuse_other_kind(options.report, "gyrus ", "an earlier report");
  utsname system{};
  uname(&system);
  CheckResults findings;
  findings.show(fmt::format("gyrus {} on {} {} {}\n{}\n", GYRUS_VERSION, system.sysname, system.release,
                            system.machine, open_device("cpu")->description()));
  write_file(options.report, findings.text);  // a folder that cannot be written is found before the work
  const auto finish_report = [&](std::string_view ending) {
    write_file(options.report, fmt::format("{}{}", findings.text, ending));
    inform("Report: {}. Attach it if you report a bug", options.report.string());
  };
  try {
    run_checks(findings, options.device);
  } catch (const Error& error) {
    finish_report(fmt::format("{}\n", error.what()));
    throw;
  }
  finish_report("");
  return findings.failed == 0 ? 0 : 1;
}

}  // namespace gyrus
