#include "kernels/cuda/first_use/autotuner.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "base/log.h"
#include "base/stopwatch.h"
#include "kernels/cuda/first_use/call_key.h"
#include "kernels/open_device.h"

namespace gyrus::cuda {
namespace {

// How much faster a later candidate must be than the best so far, so that noise does not decide.
constexpr double kLeastGain = 1.03;

std::string text_of(const Outcome& outcome) {
  if (outcome.verdict == Outcome::kRight)
    return outcome.seconds > 0 ? fmt::format("is right, in {:.1f} us", outcome.seconds * 1e6) : "is right";
  if (outcome.verdict == Outcome::kUntried) return "could not be tried: " + outcome.reason;
  return (outcome.verdict == Outcome::kWrong ? "is wrong: " : "failed: ") + outcome.reason;
}

// Steps that are too large to run are planned too, only to learn their size. So the warning is given when the
// kernel first runs, and not when it is planned.
Kernel with_warning(Kernel kernel, const std::string& warning) {
  kernel.run = [run = kernel.run, warning, once = std::make_shared<std::once_flag>()](const Call& call) {
    std::call_once(*once, [&] { warn("{}", warning); });
    run(call);
  };
  return kernel;
}

}  // namespace

Kernel Autotuner::choose(const Call& call, std::span<const Candidate> candidates, const Kernel* reference,
                         const DeviceSettings& settings) {
  const CallKey key = key_of(call);
  std::string question = key.text + (settings.deterministic ? ", deterministic" : "");
  if (settings.choice_for(call.op) != nullptr) question += ", by " + settings.choice_for(call.op)->name;

  // An answer is the winner's name, and then a line of results for each candidate.
  const auto recall = [&](DiskCache& cache) {
    const std::string& answer = cache.recall(question);
    const auto known = std::ranges::find(candidates, answer.substr(0, answer.find('\n')), &Candidate::name);
    return known == candidates.end() ? std::nullopt : known->prepare();
  };
  // Times vary from run to run, and so would the kernels that they choose.
  const bool wants_fastest = settings.autotune && !settings.deterministic && candidates.size() > 1;
  const bool timed = wants_fastest && seconds_left_ > 0;
  std::optional<Kernel> kernel = wants_fastest ? recall(fastest_) : std::nullopt;
  if (!kernel && !timed) kernel = recall(checked_);
  if (kernel) return *std::move(kernel);

  const Stopwatch clock;
  const Race result = race(call, candidates, examiner_(call, reference), timed);
  if (timed) seconds_left_ -= clock.seconds();
  if (result.winner == nullptr && result.untried != nullptr) {
    return with_warning(
        result.untried->prepare().value(),
        fmt::format("{} runs unchecked on {}:{}", result.untried->name, key.text, result.results));
  }
  if (key.is_complete) {
    (timed ? fastest_ : checked_)
        .remember(question, (result.winner != nullptr ? result.winner->name : "none") + result.results);
  }
  if (result.winner == nullptr) throw NoEngine("no kernel is right for {}:{}", key.text, result.results);
  return result.winner->prepare().value();
}

Autotuner::Race Autotuner::race(const Call& call, std::span<const Candidate> candidates, const Trial& trial,
                                bool timed) {
  Race result;
  double least = INFINITY;
  int trials = 0;
  for (const Candidate& candidate : candidates) {
    if (result.winner != nullptr && (!timed || trials >= kMostTrials)) break;
    const std::optional<Kernel> kernel = candidate.prepare();
    if (!kernel) continue;
    ++trials;
    const Outcome outcome = examine(call, candidate.name, *kernel, trial, timed);
    result.results += fmt::format("\n  {} {}", candidate.name, text_of(outcome));
    if (outcome.verdict == Outcome::kUntried) {
      if (result.untried == nullptr) result.untried = &candidate;
    } else if (outcome.verdict != Outcome::kRight) {
      pass_over(call, candidate.name, outcome);
    } else if (result.winner == nullptr || outcome.seconds * kLeastGain < least) {
      least = outcome.seconds;
      result.winner = &candidate;
    }
  }
  return result;
}

// A fatal fault ends this process's use of the GPU, so it is kept for the next process to avoid.
Outcome Autotuner::examine(const Call& call, const std::string& name, const Kernel& kernel,
                           const Trial& trial, bool timed) {
  const std::string question = fmt::format("fatal fault of {} in {}", name, call.op);
  if (const std::string& fault = checked_.recall(question); !fault.empty())
    return {Outcome::kFailed, "it stopped the GPU in an earlier run: " + fault};
  Outcome outcome = trial(kernel, timed);
  if (outcome.verdict != Outcome::kFatal) return outcome;
  checked_.remember(question, outcome.reason);
  throw UnfitDevice(fmt::format("the kernel {} stopped the GPU on {}: {}. The next run will pass it over",
                                name, key_of(call).text, outcome.reason));
}

void Autotuner::pass_over(const Call& call, const std::string& name, const Outcome& outcome) {
  if (!told_.insert(fmt::format("{} {}", call.op, name)).second) return;
  warn("the kernel {} is passed over for {}, since it {}", name, key_of(call).text, text_of(outcome));
}

}  // namespace gyrus::cuda
