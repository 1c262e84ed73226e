#include "tests/cuda/shim/matrix_instructions.h"

#include <bit>
#include <cstring>
#include <deque>
#include <vector>

#include "base/error.h"
#include "kernels/bfloat16.h"
#include "kernels/float16.h"
#include "tests/cuda/shim/fibers.h"

namespace gyrus::shim {
namespace {

struct Copy {
  void* target;
  std::array<std::byte, 16> bytes;
  int count;
};

struct CopyQueue {
  std::vector<Copy> open;
  std::deque<std::vector<Copy>> groups;
};
std::array<CopyQueue, 1024> queues;  // by thread

void require_alignment(const void* address, int bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0) throw Error("an address is not on {} bytes", bytes);
}

std::uint16_t half_of(std::uint32_t word, unsigned half) {
  return static_cast<std::uint16_t>(word >> 16 * half);
}

}  // namespace

void load_blocks(std::span<std::uint32_t> blocks, const void* row, bool transposes) {
  const unsigned lane = thread_index.x % 32, group = lane / 4, pair = lane % 4;
  Offer offer{};
  if (lane < 8 * blocks.size()) {
    require_alignment(row, 16);
    std::memcpy(offer.data(), row, 16);
  }
  const auto& rows = exchange_in_warp(offer);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const auto element = [&](unsigned i, unsigned j) -> std::uint32_t {
      if (transposes) std::swap(i, j);
      return half_of(rows[8 * block + i][j / 2], j % 2);
    };
    blocks[block] = element(group, 2 * pair) | element(group, 2 * pair + 1) << 16;
  }
}

void start_copy(void* target, const void* source, int bytes, bool reads) {
  require_alignment(target, bytes);
  require_alignment(source, bytes);
  Copy& copy = queues[thread_index.x].open.emplace_back(Copy{target, {}, bytes});
  if (reads) std::memcpy(copy.bytes.data(), source, bytes);
  std::memset(target, 0xFF, bytes);
}

void wait_for_copies(int pending_groups) {
  for (auto& groups = queues[thread_index.x].groups; std::ssize(groups) > pending_groups; groups.pop_front()) {
    for (const Copy& copy : groups.front()) std::memcpy(copy.target, copy.bytes.data(), copy.count);
  }
}

}  // namespace gyrus::shim

namespace gyrus::cuda {

void end_copy_group() {
  auto& queue = shim::queues[shim::thread_index.x];
  queue.groups.push_back(std::move(queue.open));
  queue.open.clear();
}

template <class T>
void multiply_add(float (&c)[4], const std::uint32_t (&a)[4],
                                               const std::uint32_t (&b)[2]) {
  const shim::Offer* const lanes = shim::exchange_in_warp({a[0], a[1], a[2], a[3], b[0], b[1]}).data();
  const unsigned lane = shim::thread_index.x % 32;
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 16; ++k) {
      const std::uint32_t left = lanes[row % 8 * 4 + k % 8 / 2][row / 8 + k / 8 * 2];
      const std::uint32_t right = lanes[column * 4 + k % 8 / 2][4 + k / 8];
      c[i] += static_cast<float>(std::bit_cast<T>(shim::half_of(left, k % 2))) *
              static_cast<float>(std::bit_cast<T>(shim::half_of(right, k % 2)));
    }
  }
}

template void multiply_add<BFloat16>(float (&)[4], const std::uint32_t (&)[4], const std::uint32_t (&)[2]);
template void multiply_add<Float16>(float (&)[4], const std::uint32_t (&)[4], const std::uint32_t (&)[2]);

}  // namespace gyrus::cuda
