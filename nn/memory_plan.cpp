#include "nn/memory_plan.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "nn/lowering.h"

namespace gyrus {
namespace {

constexpr std::size_t kAlignment = 256;

// Memory that is in use from one step to another, both included.
struct Block {
  std::size_t bytes = 0;
  int first = INT_MAX, last = -1;
  std::size_t offset = 0;

  void use(int from, int to) {
    first = std::min(first, from);
    last = std::max(last, to);
  }
};

std::size_t bytes_of(const Value& value) { return value.shape.size() * size_of(value.type); }

bool share_memory(Tensor a, Tensor b) {
  const Value &one = root_of(a), &other = root_of(b);
  if (one.external == nullptr || other.external == nullptr) return &one == &other;
  const auto *start = static_cast<std::byte*>(one.external),
             *other_start = static_cast<std::byte*>(other.external);
  return start < other_start + bytes_of(other) && other_start < start + bytes_of(one);
}

bool any_share_memory(const std::vector<Tensor>& some, const std::vector<Tensor>& others) {
  return std::ranges::find_first_of(some, others, share_memory) != some.end();
}

bool must_wait(const Step& later, const Step& side) {
  // Only one weight gradient at a time may run on the side stream. A queue of them would keep all of the
  // backward pass's gradients in memory.
  if (later.kernel.stream == Stream::kSide) return later.node->rules.flops > 0;
  return any_share_memory(later.node->reads(), side.node->writes()) ||
         any_share_memory(later.node->writes(), side.node->reads()) ||
         any_share_memory(later.node->writes(), side.node->writes());
}

// For each step, the last step during which it may still be running.
std::vector<int> find_ends(std::span<const Step> steps, std::vector<bool>& joins) {
  std::vector<int> ends(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::size_t next = i + 1;
    if (steps[i].kernel.stream == Stream::kSide) {
      while (next < steps.size() && !must_wait(steps[next], steps[i])) ++next;
      if (next < steps.size()) joins[next] = true;
    }
    ends[i] = static_cast<int>(next) - 1;
  }
  return ends;
}

// Lets outputs take over the blocks of inputs that die at their step, which saves memory and cache misses.
// `owners` maps a value's id to its block.
void overwrite_inputs(const Node& node, int step, std::vector<Block>& blocks, std::vector<int>& owners,
                      const std::vector<int>& busy_until) {
  std::vector<std::pair<Tensor, Tensor>> candidates{{node.outputs[0], node.fused.addend}};
  for (const Overwrite pair : node.rules.in_place)
    candidates.emplace_back(node.outputs[pair.output], node.inputs[pair.input]);

  for (const auto& candidate : candidates) {
    const Tensor output = candidate.first, input = candidate.second;
    if (!output || !input || output.value().parent != nullptr || input.value().parent != nullptr) continue;
    const int output_id = output.value().id, input_id = input.value().id;
    Block &taker = blocks[owners[output_id]], &giver = blocks[owners[input_id]];
    const auto reads =
        std::ranges::count_if(node.reads(), [&](Tensor read) { return share_memory(read, input); });
    const bool dies_here = giver.last == step && reads == 1 && busy_until[input_id] < step;
    if (!dies_here || taker.first != step || taker.bytes != giver.bytes || giver.bytes == 0) continue;
    // The block stays in use past this step even if nobody reads the output, so that a second output of this
    // node cannot take it too.
    giver.last = std::max(taker.last, step + 1);
    taker = {};
    owners[output_id] = owners[input_id];
  }
}

// Largest first, each at the lowest offset that is free throughout its life.
std::size_t pack(std::vector<Block>& blocks) {
  std::vector<Block*> waiting, placed;  // placed: by offset
  for (Block& block : blocks) {
    if (block.bytes > 0) waiting.push_back(&block);
  }
  std::ranges::stable_sort(waiting, std::greater(), &Block::bytes);
  std::size_t total = 0;
  for (Block* block : waiting) {
    for (const Block* other : placed) {
      if (other->last < block->first || block->last < other->first) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &Block::offset), block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

}  // namespace

MemoryPlan plan_memory(Graph& graph, std::span<const Step> steps) {
  const int step_count = static_cast<int>(steps.size());
  const std::size_t value_count = graph.values().size();
  MemoryPlan plan{.joins = std::vector<bool>(steps.size())};
  plan.ends = find_ends(steps, plan.joins);
  const std::vector<int>& ends = plan.ends;

  std::vector<Block> blocks(value_count + steps.size());  // values, then workspaces
  std::vector<int> busy_until(value_count, -1);           // on the side stream
  const auto use = [&](Tensor tensor, int from, int to) {
    const Value& root = root_of(tensor);
    if (root.external != nullptr) return;
    blocks[root.id].bytes = round_up(bytes_of(root), kAlignment);
    const bool lasts = root.is_exposed || tensor.value().is_constant;
    blocks[root.id].use(lasts ? -1 : from, lasts ? step_count : to);
  };
  for (Value& value : graph.values()) {
    if (value.is_exposed) use(Tensor(value), 0, 0);
  }
  for (int i = 0; i < step_count; ++i) {
    for (const auto& tensors : {steps[i].node->reads(), steps[i].node->writes()}) {
      for (const Tensor tensor : tensors) {
        use(tensor, i, ends[i]);
        if (steps[i].kernel.stream == Stream::kSide) busy_until[root_of(tensor).id] = ends[i];
      }
    }
    blocks[value_count + i] = {round_up(steps[i].kernel.workspace_bytes, kAlignment), i, ends[i]};
  }

  std::vector<int> owners(value_count);
  std::ranges::iota(owners, 0);
  for (int i = 0; i < step_count; ++i) overwrite_inputs(*steps[i].node, i, blocks, owners, busy_until);

  plan.bytes = pack(blocks);
  for (const int owner : owners) plan.value_offsets.push_back(blocks[owner].offset);
  for (int i = 0; i < step_count; ++i) plan.workspace_offsets.push_back(blocks[value_count + i].offset);
  return plan;
}

}  // namespace gyrus
