#include <cerrno>
#include <csignal>
#include <cstdio>
#include <new>

#include "apps/command_line.h"
#include "apps/distributed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/interruption.h"
#include "base/log.h"

namespace {

int run(const std::vector<std::string>& arguments) {
  try {
    const int status = gyrus::run_command(arguments);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      gyrus::throw_write_failure("standard output", errno);
    return status;
  } catch (const gyrus::Interrupted& interruption) {
    gyrus::end_by_signal(interruption.signal);
  } catch (const gyrus::InputError& error) {
    gyrus::log_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    gyrus::log_error("out of memory. Use fewer cases, a larger --spacing or a smaller --batch");
  } catch (const std::exception& error) {
    gyrus::log_error(error.what());
  }
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  gyrus::handle_interruptions();
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then reported as a full disk is
  const int status = run({argv + 1, argv + argc});
  gyrus::leave_process_group(status);
  return status;
}
