#include "weights/child_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace gyrus {
namespace {

std::atomic<bool> is_fork_allowed = true;

void set_limit(int resource, rlim_t value) {
  const rlimit limit{value, value};
  setrlimit(resource, &limit);  // fails only if the present limit is stricter
}

std::size_t address_space_bytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

[[noreturn]] void be_child(const ChildLimits& limits, const std::function<void(std::FILE*)>& produce,
                           int pipe_end) noexcept {
  for (const int fault : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) std::signal(fault, SIG_DFL);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  set_limit(RLIMIT_CORE, 0);
  set_limit(RLIMIT_CPU, limits.cpu_seconds);
  set_limit(RLIMIT_AS, address_space_bytes() + limits.extra_bytes);
  std::FILE* const stream = fdopen(pipe_end, "wb");
  produce(stream);
  std::fclose(stream);
  _exit(0);  // the parent's buffers and exit handlers are not ours to run
}

}  // namespace

void forbid_forking() { is_fork_allowed = false; }

bool may_fork() { return is_fork_allowed; }

void pipe_within_process(const std::function<void(std::FILE*)>& produce,
                         const std::function<void(std::FILE*)>& consume) {
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(fdopen(memfd_create("gyrus", MFD_CLOEXEC), "w+b"),
                                                           close);
  if (!stream) throw Error("a buffer for reading cannot be made: {}", std::generic_category().message(errno));
  produce(stream.get());
  if (std::fseek(stream.get(), 0, SEEK_SET) != 0) throw Error("what was read cannot be passed on");
  consume(stream.get());
}

void pipe_from_child(const ChildLimits& limits, const std::function<void(std::FILE*)>& produce,
                     const std::function<void(std::FILE*)>& consume) {
  if (!may_fork()) return pipe_within_process(produce, consume);
  int ends[2] = {-1, -1};
  const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) {
    const std::string cause = std::generic_category().message(errno);
    for (const int end : ends) close(end);
    throw Error("a process for reading cannot be started: {}", cause);
  }
  if (child == 0) {
    close(ends[0]);
    be_child(limits, produce, ends[1]);
  }
  close(ends[1]);

  const auto finish = [child](std::FILE* stream) {
    std::fclose(stream);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  };
  const std::unique_ptr<std::FILE, decltype(finish)> stream(fdopen(ends[0], "rb"), finish);
  consume(stream.get());
}

}  // namespace gyrus
