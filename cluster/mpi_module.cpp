#include <mpi.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <climits>
#include <deque>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/stopwatch.h"
#include "cluster/modules.h"

namespace gyrus::cluster {
namespace {

void check(int status, std::string_view action) {
  if (status == MPI_SUCCESS) return;
  char reason[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, reason, &length);
  throw Error("MPI failed to {}: {}", action, reason);
}

// MPI's own waits spin. The other ranks wait for minutes while rank 0 scores, and should leave it the cores.
void wait_patiently(MPI_Request request, std::string_view action) {
  const Stopwatch clock;
  for (int done = 0;;) {
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), action);
    if (done != 0) return;
    if (clock.seconds() > 0.005) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

// MPI has no bf16, which is the upper half of an fp32, so it adds up a copy in fp32.
struct Widened {
  std::span<std::uint16_t> halves;
  std::vector<float> values;

  explicit Widened(const Buffer& buffer)
      : halves(reinterpret_cast<std::uint16_t*>(buffer.data), buffer.count), values(buffer.count) {
    for (std::size_t i = 0; i < halves.size(); ++i)
      values[i] = std::bit_cast<float>(std::uint32_t{halves[i]} << 16);
  }

  // To the nearest, and ties to even.
  void round_back() const {
    for (std::size_t i = 0; i < halves.size(); ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(values[i]);
      halves[i] = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    }
  }
};

class HostAverager : public Averager {
 public:
  explicit HostAverager(int members) : share_(1 / static_cast<float>(members)) {}

  void start(const Buffer& buffer) override {
    if (buffer.type != DType::kF32 && buffer.type != DType::kBF16)
      throw Error("MPI averages fp32 and bf16 only");
    const std::span<float> values = buffer.type == DType::kBF16
                                        ? widened_.emplace_back(buffer).values
                                        : std::span(reinterpret_cast<float*>(buffer.data), buffer.count);
    // Before the sum, while the values are in the cache and the backward pass still hides the time.
    for (float& value : values) value *= share_;
    check(MPI_Iallreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                         MPI_COMM_WORLD, &requests_.emplace_back()),
          "start adding up gradients");
  }

  void make_progress() override {
    int done = 0;
    if (!requests_.empty())
      check(MPI_Testall(count(), requests_.data(), &done, MPI_STATUSES_IGNORE), "add up gradients");
    if (done != 0) requests_.clear();
  }

  void finish() override {
    check(MPI_Waitall(count(), requests_.data(), MPI_STATUSES_IGNORE), "add up gradients");
    requests_.clear();
    for (const Widened& widened : widened_) widened.round_back();
    widened_.clear();
  }

 private:
  int count() const { return static_cast<int>(requests_.size()); }

  float share_;
  std::vector<MPI_Request> requests_;
  std::deque<Widened> widened_;
};

class MpiProcessGroup : public ProcessGroup {
 public:
  MpiProcessGroup() {
    // The process has OpenMP's threads, and only the main one calls MPI.
    int provided = MPI_THREAD_SINGLE;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "start");
    if (provided < MPI_THREAD_FUNNELED) throw Error("this MPI does not allow a process to have threads");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "report its errors");
    find_place(MPI_COMM_WORLD, rank, size);

    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine),
          "find the processes of this machine");
    find_place(machine, local_rank, local_size);
    check(MPI_Comm_free(&machine), "free a communicator");
    averager = std::make_unique<HostAverager>(size);
  }

  void broadcast(std::span<std::byte> bytes) override {
    if (bytes.size() > INT_MAX) throw Error("MPI cannot send {} bytes at once", bytes.size());
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Ibcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD, &request),
          "broadcast");
    wait_patiently(request, "broadcast");
  }

  int largest(int value) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request), "agree");
    wait_patiently(request, "agree");
    return value;
  }

  void leave(int status) override {
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
    wait_for_all();  // rank 0 may still be writing reports, and may yet fail
    averager.reset();
    MPI_Finalize();
  }

 private:
  static void find_place(MPI_Comm group, int& place, int& members) {
    check(MPI_Comm_rank(group, &place), "number the processes");
    check(MPI_Comm_size(group, &members), "count the processes");
  }
};

}  // namespace
}  // namespace gyrus::cluster

extern "C" [[gnu::visibility("default")]] gyrus::cluster::OpenProcessGroup gyrus_open_process_group;

gyrus::ProcessGroup* gyrus_open_process_group() { return new gyrus::cluster::MpiProcessGroup(); }
