#include "tests/support/thread_team.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "engine/team/parcel.h"
#include "freshet/error.h"

namespace freshet::testing {
namespace {

class Meeting {
 public:
  explicit Meeting(std::size_t ranks) : brought_(ranks) {}

  // Returns what each rank has brought, once all have come.
  std::vector<std::string> attend(std::size_t rank, std::string_view own) {
    std::unique_lock lock(mutex_);
    const std::size_t round = rounds_;
    brought_[rank] = own;
    if (++present_ == brought_.size()) {
      shared_ = brought_;
      present_ = 0;
      ++rounds_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return rounds_ != round || someone_left_; });
    if (rounds_ == round) throw Error("another rank has ended");
    return shared_;
  }

  void leave(const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = failure;
    someone_left_ = true;
    changed_.notify_all();
  }

  [[nodiscard]] std::exception_ptr failure() const { return failure_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> brought_;
  std::vector<std::string> shared_;
  std::size_t present_ = 0;
  std::size_t rounds_ = 0;
  bool someone_left_ = false;
  std::exception_ptr failure_;
};

class ThreadTeam final : public Team {
 public:
  ThreadTeam(Meeting& meeting, Shard shard) : meeting_(meeting), shard_(shard) {}

  [[nodiscard]] Shard shard() const override { return shard_; }

  void exchange(const void* out, std::span<const std::size_t> out_sizes, void* in,
                std::span<const std::size_t> in_sizes) override {
    ParcelWriter own;
    const auto* from = static_cast<const char*>(out);
    for (const std::size_t size : out_sizes) {
      own.put_all(std::string_view(std::exchange(from, from + size), size));
    }
    const std::vector<std::string> all = gather_all(own.bytes());
    auto* to = static_cast<char*>(in);
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
      ParcelReader parts(all[rank]);
      std::string part;
      for (std::size_t i = 0; i <= shard_.rank; ++i) part = parts.take_all<std::string>();
      if (part.size() != in_sizes[rank]) throw Error("the ranks disagree on the size of a part");
      to = std::ranges::copy(part, to).out;
    }
  }

  void sum(std::span<float> values) override { reduce(values, std::plus()); }
  void sum(std::span<double> values) override { reduce(values, std::plus()); }
  void max(std::span<std::int64_t> values) override { reduce(values, std::ranges::max); }

  std::vector<std::string> gather(std::string_view own) override {
    std::vector<std::string> all = gather_all(own);
    if (!shard_.leads()) all.clear();
    return all;
  }
  std::vector<std::string> gather_all(std::string_view own) override {
    return meeting_.attend(shard_.rank, own);
  }
  std::string broadcast(std::string_view own) override { return gather_all(own).front(); }

 private:
  template <class T, class Combine>
  void reduce(std::span<T> values, Combine combine) {
    ParcelWriter own;
    own.put_all(values);
    const std::vector<std::string> all = gather_all(own.bytes());
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
      const auto its = ParcelReader(all[rank]).take_all<std::vector<T>>();
      if (its.size() != values.size()) throw Error("the ranks are not in the same call");
      for (std::size_t i = 0; i < its.size(); ++i) {
        values[i] = rank == 0 ? its[i] : combine(values[i], its[i]);
      }
    }
  }

  Meeting& meeting_;
  Shard shard_;
};

}  // namespace

void run_team(std::size_t ranks, const std::function<void(Team&)>& work) {
  Meeting meeting(ranks);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      try {
        ThreadTeam team(meeting, {rank, ranks});
        work(team);
        meeting.leave(nullptr);
      } catch (...) {
        meeting.leave(std::current_exception());
      }
    });
  }
  threads.clear();
  if (meeting.failure()) std::rethrow_exception(meeting.failure());
}

}  // namespace freshet::testing
