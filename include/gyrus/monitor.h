#pragma once

// Following and stopping long work, and the exceptions that end it: Error, InputError and Interrupted.
#include "base/error.h"
#include "base/interruption.h"
#include "base/monitor.h"
