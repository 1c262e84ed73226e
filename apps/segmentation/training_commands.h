#pragma once

#include "apps/command.h"

// Each parses its options and runs its experiment.
namespace gyrus {

int train_command(CommandLine& line);
int weak_command(CommandLine& line);
int grade_command(CommandLine& line);

}  // namespace gyrus
