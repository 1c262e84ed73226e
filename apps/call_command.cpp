#include <gyrus/commands.h>
#include <gyrus/monitor.h>

#include <cstdio>

#include "apps/command_line.h"
#include "data/tables/text.h"
#include "kernels/device_choices.h"
#include "weights/child_process.h"

namespace gyrus {
namespace {

std::vector<std::string> to_arguments(const std::string& name, const std::vector<std::string>& operands,
                                      const CommandOptions& options) {
  std::vector arguments{name};
  // An operand is a path, which must not pass for an option.
  for (const std::string& path : operands) arguments.push_back(path.starts_with('-') ? "./" + path : path);
  for (const auto& [option, value] : options) {
    if (value.empty()) throw InputError("--{} has an empty value. Give one, or leave the option out", option);
    arguments.push_back(fmt::format("--{}={}", option, value));
  }
  return arguments;
}

}  // namespace

void call_command(const std::string& name, const std::vector<std::string>& operands,
                  const CommandOptions& options) {
  forbid_forking();
  const ThreadCountScope restores_threads(0);
  std::vector<std::string> failures;
  Monitor monitor = current_monitor();
  monitor.on_failure = [&failures, outer = monitor.on_failure](std::string_view message) {
    failures.emplace_back(message);
    if (outer) outer(message);
  };
  const MonitorScope scope(monitor);

  const int status = run_command(to_arguments(name, operands, options));
  std::fflush(stdout);
  if (status == 0) return;
  const std::string cause =
      failures.empty() ? name + " found the problems that it printed" : join(failures, "\n");
  if (status == 2) throw InputError("{}", cause);
  throw Error("{}", cause);
}

}  // namespace gyrus
