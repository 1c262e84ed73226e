#pragma once

#include <string>
#include <utility>
#include <vector>

// The program's commands, inside your own process:
//   gyrus::call_command("train", {"data"}, {{"out", "run"}, {"minutes", "5"}});
//   gyrus::call_command("evaluate", {"masks", "data"}, {{"out", "scores"}});
namespace gyrus {

// Long options without their dashes, and their values. A flag's value is "true" or "false".
using CommandOptions = std::vector<std::pair<std::string, std::string>>;

// Reads the options, writes the files and prints the results just as the program does. Where that would exit
// with status 2 this throws InputError, and for any other failure some other std::exception. It sets no
// signal handler: see <gyrus/monitor.h> for how to stop it. Training on several processes needs the program.
void call_command(const std::string& name, const std::vector<std::string>& operands,
                  const CommandOptions& options);

}  // namespace gyrus
