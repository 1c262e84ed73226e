#include "optim/exchange.h"

#include <algorithm>

namespace gyrus {
namespace {

// Sending the last bucket overlaps no computation, so there are enough buckets for it to be small. But none
// is so small that latency dominates.
constexpr std::size_t kBuckets = 8, kLeastBucket = 1 << 15, kLargestBucket = 1 << 22;  // elements

bool writes(const Launch& launch, const Buffer& buffer) {
  return std::ranges::any_of(launch.call.outputs, [&](const Operand& output) {
    const std::byte* first = output.as<std::byte>();
    return output && first < buffer.data + buffer.bytes() && buffer.data < first + output.bytes();
  });
}

// In about the order in which a step finishes them. That must depend on the network alone, since the ranks'
// devices may fuse differently.
std::vector<Buffer> buckets_of(const ParameterStore& store, const Adam& adam, const Operand& loss) {
  const auto whole = [&](Role role, std::byte* data) {
    return Buffer{data, static_cast<std::size_t>(store.list().buffer_length(role)), store.working_type(role)};
  };
  std::vector<Buffer> buckets{{loss.as<std::byte>(), 1, loss.type},
                              whole(Role::kStatistic, store.master(Role::kStatistic))};
  const Buffer matrices = whole(Role::kMatrix, adam.gradient_buffer(Role::kMatrix));
  const std::size_t size = round_up<std::size_t>(
      std::clamp(matrices.count / kBuckets, kLeastBucket, kLargestBucket), ParameterList::kAlignment);
  for (std::size_t end = matrices.count; end > 0;) {
    const std::size_t count = std::min(size, end);
    end -= count;
    buckets.push_back({matrices.data + end * size_of(matrices.type), count, matrices.type});
  }
  buckets.push_back(whole(Role::kVector, adam.gradient_buffer(Role::kVector)));
  std::erase_if(buckets, [](const Buffer& bucket) { return bucket.count == 0; });
  return buckets;
}

template <class Action>
Launch launch_of(std::string_view name, Stream stream, Action action) {
  return {Kernel{.run = [action](const Call&) { action(); }, .stream = stream}, Call{.op = name}};
}

}  // namespace

std::vector<Launch> with_exchanges(std::vector<Launch> step, const ParameterStore& store, const Adam& adam,
                                   Averager& averager) {
  const Buffer state{adam.state_buffer(), sizeof(op::StepState), DType::kU8};
  const auto update = std::ranges::find_if(step, [&](const Launch& launch) { return writes(launch, state); });
  const auto advance =
      std::ranges::find(step, op::Advance::kName, [](const Launch& launch) { return launch.call.op; });

  std::vector<Launch> result;
  auto next = step.begin();
  const auto take_until = [&](auto end, bool is_exchanging) {
    for (; next != end; ++next) {
      result.push_back(std::move(*next));
      if (is_exchanging)
        result.push_back(
            launch_of("all_reduce.progress", Stream::kMain, [&averager] { averager.make_progress(); }));
    }
  };
  bool is_exchanging = false;
  for (const Buffer& bucket : buckets_of(store, adam, advance->call.inputs[0])) {
    auto ready = update;
    while (ready != next && !writes(ready[-1], bucket)) --ready;
    take_until(ready, std::exchange(is_exchanging, true));
    // Work on the side stream starts after the earlier kernels of both streams.
    result.push_back(
        launch_of("all_reduce.average", Stream::kSide, [&averager, bucket] { averager.start(bucket); }));
  }
  take_until(update, true);
  result.push_back(launch_of("all_reduce.finish", Stream::kMain, [&averager] { averager.finish(); }));
  take_until(step.end(), false);
  return result;
}

}  // namespace gyrus
