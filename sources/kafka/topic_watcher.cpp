#include "sources/kafka/topic_watcher.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

namespace freshet::kafka {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kRequestTimeout{2000};
constexpr milliseconds kRetryPause{200};
constexpr milliseconds kWakeInterval{5};

}  // namespace

TopicWatcher::TopicWatcher(const Client& client, std::string topic, TopicState known,
                           milliseconds interval, Doorbell& doorbell)
    : client_(client),
      topic_(std::move(topic)),
      interval_(interval),
      // A request may have to queue behind a fetch that waits for records.
      request_timeout_(kRequestTimeout + milliseconds(client.number("fetch.wait.max.ms"))),
      doorbell_(doorbell),
      known_(std::move(known)),
      next_comparison_(steady_clock::now()),
      thread_([this] { run(); }) {}

TopicWatcher::~TopicWatcher() {
  stop();
  thread_.join();
}

void TopicWatcher::start_survey() {
  const std::lock_guard lock(mutex_);
  survey_wanted_ = true;
  asked_.notify_one();
}

std::optional<TopicState> TopicWatcher::take_survey() {
  const std::lock_guard lock(mutex_);
  return std::exchange(survey_, std::nullopt);
}

void TopicWatcher::wake_fetchers() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(wake_wanted_, true)) asked_.notify_one();
}

void TopicWatcher::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  asked_.notify_one();
}

void TopicWatcher::run() noexcept {
  for (Task task = next_task(); task != Task::kStop; task = next_task()) {
    try {
      if (task == Task::kSurvey) survey();
      if (task == Task::kWake) wake();
      if (task == Task::kCompare) compare();
    } catch (const std::exception&) {
      // Out of memory. Every task comes round again.
      std::this_thread::sleep_for(kRetryPause);
    }
  }
}

TopicWatcher::Task TopicWatcher::next_task() {
  std::unique_lock lock(mutex_);
  asked_.wait_until(lock, next_comparison_,
                    [this] { return stopping_ || survey_wanted_ || wake_wanted_; });
  if (stopping_) return Task::kStop;
  if (survey_wanted_) return Task::kSurvey;
  if (steady_clock::now() >= next_comparison_) return Task::kCompare;
  wake_wanted_ = false;
  return Task::kWake;
}

void TopicWatcher::survey() {
  TopicState state = survey_topic(client_, topic_, request_timeout_);
  note_answer(state);
  std::unique_lock lock(mutex_);
  if (state.ok() || state.denied) {
    survey_ = std::move(state);
    stopping_ = true;
    doorbell_.ring();
  } else {
    asked_.wait_for(lock, kRetryPause, [this] { return stopping_; });
  }
}

void TopicWatcher::wake() {
  const auto started = steady_clock::now();
  std::set<std::int32_t> brokers;
  std::vector<std::int32_t> one_for_each_broker;
  for (const std::int32_t partition : all_partitions(known_)) {
    const std::int32_t leader = known_.leaders[partition];
    if (leader >= 0 && brokers.insert(leader).second) one_for_each_broker.push_back(partition);
  }
  // Sending is what counts, so the answer is hardly waited for.
  find_offsets(client_, topic_, one_for_each_broker, RD_KAFKA_OFFSET_END, kWakeInterval);
  std::this_thread::sleep_until(started + kWakeInterval);
}

void TopicWatcher::compare() {
  TopicState state = describe_topic(client_, topic_, request_timeout_);
  note_answer(state);
  next_comparison_ = steady_clock::now() + interval_;
  if (!state.ok() && !state.denied) return;
  if (state.ok() && state.cluster_id == known_.cluster_id &&
      state.leaders.size() == known_.leaders.size()) {
    known_.leaders = std::move(state.leaders);
  } else {
    changed_ = true;
    doorbell_.ring();
  }
}

// It takes two bad answers in a row, so that one slow answer or an election raises no alarm.
void TopicWatcher::note_answer(const TopicState& state) {
  const char* trouble = state.ok() ? nullptr : rd_kafka_err2str(state.error);
  if (std::ranges::any_of(state.leaders, [](std::int32_t leader) { return leader < 0; })) {
    trouble = "a partition has no leader";
  }
  trouble_ = std::exchange(last_answer_was_bad_, trouble != nullptr) ? trouble : nullptr;
}

}  // namespace freshet::kafka
