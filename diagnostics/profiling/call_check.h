#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "diagnostics/profiling/isolated_call.h"
#include "diagnostics/profiling/step_text.h"

namespace gyrus {

struct Verdict {
  // As relative_error() has it, for the worst output. Infinite for a NaN or a value left unwritten.
  double error;
  double limit;
  bool strayed;  // the kernel changed memory other than its outputs

  bool passed() const { return error < limit && !strayed; }
};

// A sentence on a kernel that did not pass.
std::string complaint(const std::string& kernel, const CallText& call, const Verdict& verdict);

// Compares kernels with a reference on one call: that of references.h, or else a kernel of the CPU. The
// call's operands are left as they were found.
class CallCheck {
 public:
  explicit CallCheck(IsolatedCall& call);

  // "double precision", or such as "the CPU's portable kernel".
  const std::string& reference() const { return reference_; }
  Verdict judge(const Kernel& kernel);

 private:
  struct Expected {
    Operand output;
    std::vector<float> values;
    bool is_struct;
  };

  void compute_expected();
  bool others_are_unchanged() const;

  IsolatedCall& call_;
  std::string reference_ = "double precision";
  std::vector<Expected> expected_;
  float size_of_sums_ = 0;
  std::vector<std::vector<std::byte>> before_;  // by buffer
};

}  // namespace gyrus
