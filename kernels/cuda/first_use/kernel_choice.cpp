#include "kernels/cuda/first_use/kernel_choice.h"

#include <algorithm>

#include "kernels/cuda/first_use/call_key.h"

namespace gyrus::cuda {
namespace {

using Entries = std::vector<const Kernels::Entry*>;

// The user's choice has no rivals, and a negative priority runs only where nothing else can.
Entries rivals_among(Entries takers, const KernelName* choice) {
  const bool is_chosen = choice != nullptr && takers[0]->name == choice->name;
  if (is_chosen || takers[0]->priority < 0) return {takers[0]};
  std::erase_if(takers, [](const auto* entry) { return entry->priority < 0; });
  return takers;
}

// The plain implementation that the others must agree with. A trial can make up only floating-point data.
const Kernels::Entry* reference_among(const Entries& takers, const Call& call) {
  for (const Operand& operand : call.operands()) {
    if (operand.type == DType::kI32 || operand.type == DType::kU8) return nullptr;
  }
  for (const std::string_view name : {"portable", "unfused"}) {
    const auto found = std::ranges::find(takers, name, &Kernels::Entry::name);
    if (found != takers.end()) return *found;
  }
  return nullptr;
}

Kernel first_with_an_engine(const Entries& rivals, const Call& call, Context& context) {
  for (const auto* entry : std::span(rivals).first(rivals.size() - 1)) {
    try {
      return entry->make_kernel(call, context);
    } catch (const NoEngine&) {
      // The next may have one.
    }
  }
  return rivals.back()->make_kernel(call, context);
}

Candidate as_engine_of(std::string_view implementation, const Candidate& engine) {
  const std::string name = fmt::format("{} {}", implementation, engine.name);
  return {name, [name, prepare = engine.prepare] {
            std::optional<Kernel> kernel = prepare();
            if (kernel) kernel->engine = name;
            return kernel;
          }};
}

// Each implementation's best guess, and then their other engines.
std::vector<Candidate> candidates_of(const Entries& rivals, const Call& call, Context& context,
                                     Autotuner& tuner) {
  std::vector<Candidate> candidates, others;
  std::string refusal;
  for (const auto* entry : rivals) {
    context.other_engines.clear();
    try {
      const Kernel kernel = entry->make_kernel(call, context);
      candidates.push_back({kernel.engine, [kernel] { return std::optional(kernel); }});
      for (const Candidate& engine : context.other_engines)
        others.push_back(as_engine_of(entry->name, engine));
    } catch (const NoEngine& error) {
      refusal = error.what();
    } catch (const Error& error) {
      refusal = error.what();
      tuner.pass_over(call, std::string(entry->name), {Outcome::kFailed, refusal});
    }
  }
  if (candidates.empty()) throw NoEngine("{}", refusal);
  candidates.insert(candidates.end(), others.begin(), others.end());
  return candidates;
}

}  // namespace

Kernel choose_kernel(const Call& call, Context context, const DeviceSettings& settings, Autotuner* tuner) {
  context.deterministic = settings.deterministic;
  // A choice of kernel is for the whole call, which may have a part of the same op.
  DeviceSettings for_parts = settings;
  std::erase_if(for_parts.chosen, [&](const KernelName& choice) { return choice.op == call.op; });
  context.prepare_part = [context, for_parts, tuner](const Call& part) {
    return choose_kernel(part, context, for_parts, tuner);
  };
  const Entries takers = Kernels::candidates(call, settings);
  if (takers.empty()) throw NoEngine("this device has no kernel for {}", key_of(call).text);
  const Entries rivals = rivals_among(takers, settings.choice_for(call.op));
  if (tuner == nullptr) return first_with_an_engine(rivals, call, context);
  if (product_geometry(call))
    return tuner->choose(call, candidates_of(rivals, call, context, *tuner), nullptr, settings);

  const Kernels::Entry* const plain = reference_among(takers, call);
  if (plain == nullptr || rivals == Entries{plain}) return first_with_an_engine(rivals, call, context);
  const Kernel reference = plain->make_kernel(call, context);
  return tuner->choose(call, candidates_of(rivals, call, context, *tuner), &reference, settings);
}

}  // namespace gyrus::cuda
