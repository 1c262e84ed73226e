#pragma once

#include <exception>
#include <functional>

// Runs tasks in parallel, while their messages and files appear in the order of the tasks.
namespace gyrus {

// Something that a user can see, such as a message or a file getting its name.
using Effect = std::function<void()>;
// Takes an effect, and makes it happen now or later.
using Scheduler = std::function<void(const Effect&)>;

inline void at_once(const Effect& effect) { effect(); }

// Runs task(0) to task(count - 1) on `workers` threads, each with `threads_each` for its OpenMP regions.
// The calling thread takes the tasks in order: it runs the effects that each one scheduled, until one throws,
// and then calls `end` with the exception of that effect or of the task, or null. If `end` throws, the tasks
// still running are waited for and their effects dropped. With one worker, all runs on the calling thread.
void run_in_order(int count, int workers, int threads_each,
                  const std::function<void(int, const Scheduler&)>& task,
                  const std::function<void(int, const std::exception_ptr&)>& end);

}  // namespace gyrus
