// MPI's default error handler ends the job, so no call's result is checked.

#include "job/cli/mpi_team.h"

#include <fmt/format.h>
#include <mpi.h>

#include <cstdlib>
#include <limits>
#include <thread>

#include "freshet/error.h"

namespace freshet::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSpin = 100us;
constexpr std::chrono::microseconds kBusySpin{5000};
constexpr Clock::duration kLongestSleep = 5ms;
// Sleeping makes a wait longer by at most this part of it.
constexpr int kWaitPerSleep = 8;

enum Kind { kExchange, kSum, kMax, kGather, kBroadcast };

int as_count(std::size_t size) {
  if (size > std::numeric_limits<int>::max()) {
    throw Error(fmt::format(
        "the ranks would exchange {} bytes or values at once, but MPI takes fewer than 2^31; use a "
        "smaller batch_size",
        size));
  }
  return static_cast<int>(size);
}

// Parts of these sizes that follow each other in one buffer.
struct Layout {
  explicit Layout(std::span<const std::size_t> sizes) {
    for (const std::size_t size : sizes) {
      starts.push_back(total);
      counts.push_back(as_count(size));
      total = as_count(total + size);
    }
  }

  [[nodiscard]] std::vector<std::string> split(const std::string& whole) const {
    std::vector<std::string> parts(counts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = whole.substr(starts[i], counts[i]);
    return parts;
  }

  std::vector<int> counts;
  std::vector<int> starts;
  int total = 0;
};

// MPI's own waits spin for as long as they last. Returns whether the request completed in time.
bool wait_sleeping(MPI_Request& request, Clock::duration spin,
                   Clock::duration patience = Clock::duration::max()) {
  const Clock::time_point began = Clock::now();
  while (true) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
    const Clock::duration waited = Clock::now() - began;
    if (waited > patience) return false;
    if (waited > spin) std::this_thread::sleep_for(std::min(waited / kWaitPerSleep, kLongestSleep));
  }
}

// Books one call, which lasts as long as this does.
class Meter {
 public:
  Meter(Traffic& traffic, std::size_t bytes) : traffic_(traffic) {
    ++traffic.calls;
    traffic.bytes += bytes;
  }
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { traffic_.secs += std::chrono::duration<double>(Clock::now() - began_).count(); }

 private:
  Traffic& traffic_;
  Clock::time_point began_ = Clock::now();
};

class World final : public MpiTeam {
 public:
  World() {
    static_assert(sizeof(std::size_t) == sizeof(std::uint64_t));
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED) throw Error("this MPI library does not allow threads");
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(all_, &rank);
    MPI_Comm_size(all_, &ranks);
    shard_ = {static_cast<std::size_t>(rank), static_cast<std::size_t>(ranks)};
    MPI_Comm_dup(all_, &after_failure_);
  }
  ~World() override { MPI_Finalize(); }

  [[nodiscard]] Shard shard() const override { return shard_; }
  [[nodiscard]] std::vector<Traffic> traffic() const override { return traffic_; }

  void exchange(const void* out, std::span<const std::size_t> out_sizes, void* in,
                std::span<const std::size_t> in_sizes) override {
    const Layout sent(out_sizes);
    const Layout taken(in_sizes);
    const Meter meter(traffic_[kExchange], sent.total - out_sizes[shard_.rank]);
    MPI_Alltoallv(out, sent.counts.data(), sent.starts.data(), MPI_BYTE, in, taken.counts.data(),
                  taken.starts.data(), MPI_BYTE, all_);
  }

  void sum(std::span<float> values) override { sum_as(values, MPI_FLOAT); }
  void sum(std::span<double> values) override { sum_as(values, MPI_DOUBLE); }

  void max(std::span<std::int64_t> values) override {
    const Meter meter(traffic_[kMax], values.size_bytes());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), as_count(values.size()), MPI_INT64_T, MPI_MAX, all_,
                   &request);
    // Between the steps of a busy job, waking late would cost more than spinning.
    wait_sleeping(request, Clock::now() - last_sum_ < kBusySpin ? kBusySpin : kSpin);
  }

  std::vector<std::string> gather(std::string_view own) override {
    const Meter meter(traffic_[kGather], shard_.leads() ? 0 : own.size());
    const std::size_t size = own.size();
    std::vector<std::size_t> sizes(shard_.leads() ? shard_.ranks : 0);
    MPI_Gather(&size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, 0, all_);
    const Layout layout(sizes);
    std::string whole(layout.total, '\0');
    MPI_Gatherv(own.data(), as_count(size), MPI_BYTE, whole.data(), layout.counts.data(),
                layout.starts.data(), MPI_BYTE, 0, all_);
    return layout.split(whole);
  }

  std::vector<std::string> gather_all(std::string_view own) override {
    const Meter meter(traffic_[kGather], own.size() * (shard_.ranks - 1));
    const std::size_t size = own.size();
    std::vector<std::size_t> sizes(shard_.ranks);
    MPI_Allgather(&size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, all_);
    const Layout layout(sizes);
    std::string whole(layout.total, '\0');
    MPI_Allgatherv(own.data(), as_count(size), MPI_BYTE, whole.data(), layout.counts.data(),
                   layout.starts.data(), MPI_BYTE, all_);
    return layout.split(whole);
  }

  std::string broadcast(std::string_view own) override {
    const Meter meter(traffic_[kBroadcast], shard_.leads() ? own.size() * (shard_.ranks - 1) : 0);
    std::string text(own);
    int size = as_count(text.size());
    MPI_Bcast(&size, 1, MPI_INT, 0, all_);
    text.resize(size);
    MPI_Bcast(text.data(), size, MPI_BYTE, 0, all_);
    return text;
  }

  bool meet_after_failure(std::chrono::milliseconds patience) override {
    all_ = after_failure_;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(all_, &request);
    return wait_sleeping(request, kSpin, patience);
  }

  [[noreturn]] void abort(int status) override {
    MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
  }

 private:
  template <class Number>
  void sum_as(std::span<Number> values, MPI_Datatype type) {
    const Meter meter(traffic_[kSum], values.size_bytes());
    last_sum_ = Clock::now();
    MPI_Allreduce(MPI_IN_PLACE, values.data(), as_count(values.size()), type, MPI_SUM, all_);
  }

  MPI_Comm all_ = MPI_COMM_WORLD;
  MPI_Comm after_failure_ = MPI_COMM_NULL;  // No call that a failure cut short is pending on it.
  Shard shard_;
  Clock::time_point last_sum_;
  std::vector<Traffic> traffic_{{"exchange"}, {"sum"}, {"max"}, {"gather"}, {"broadcast"}};
};

}  // namespace

std::unique_ptr<MpiTeam> start_mpi() { return std::make_unique<World>(); }

}  // namespace freshet::cli
