#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "base/disk_cache.h"
#include "kernels/cuda/context.h"

namespace gyrus::cuda {

// How one kernel did on one call.
struct Outcome {
  enum Verdict {
    kRight,
    kWrong,
    kFailed,
    kFatal,    // it left the GPU unusable for the rest of this process
    kUntried,  // through no fault of its own
  } verdict = kRight;
  std::string reason{};
  double seconds = 0;  // if it is right and was timed
};

// Chooses a call's kernel on first use: the fastest of the candidates that prove right.
class Autotuner {
 public:
  using Trial = std::function<Outcome(const Kernel&, bool timed)>;
  // Sets up one call's trial. Without a reference kernel, results are held to the op's definition.
  using Examiner = std::function<Trial(const Call&, const Kernel* reference)>;

  static constexpr int kMostTrials = 10;  // for one call, unless none of those is right

  // `machine` names the card and the libraries' versions. With an empty folder nothing is kept. Once
  // `seconds` have gone into timed trials, new calls get the first candidate that is right.
  Autotuner(const std::string& machine, const Path& folder, Examiner examiner, double seconds = 30)
      : fastest_(folder, kTimedTopic, machine),
        checked_(folder, kCheckedTopic, machine),
        examiner_(std::move(examiner)),
        seconds_left_(seconds) {}

  // Candidates come best guess first. Throws NoEngine if none is right, and UnfitDevice after a fatal fault.
  Kernel choose(const Call& call, std::span<const Candidate> candidates, const Kernel* reference,
                const DeviceSettings& settings);

  // Tells the user, once for each candidate of an op.
  void pass_over(const Call& call, const std::string& name, const Outcome& outcome);

 private:
  struct Race {
    const Candidate* winner = nullptr;
    const Candidate* untried = nullptr;  // the first such
    std::string results{};               // a line for each candidate
  };
  Race race(const Call& call, std::span<const Candidate> candidates, const Trial& trial, bool timed);
  Outcome examine(const Call& call, const std::string& name, const Kernel& kernel, const Trial& trial,
                  bool timed);

  DiskCache fastest_, checked_;
  Examiner examiner_;
  double seconds_left_;
  std::set<std::string> told_;
};

}  // namespace gyrus::cuda
