#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "sources/kafka/client.h"
#include "sources/kafka/doorbell.h"
#include "sources/kafka/topic_state.h"

namespace freshet::kafka {

// Makes a consumer's blocking requests on a thread of its own, so that reading never waits for a
// broker that is slow or gone. No method blocks, but the destructor waits for a request under way.
class TopicWatcher {
 public:
  // Compares the topic with `known` every `interval`. Rings `doorbell` when it has news.
  TopicWatcher(const Client& client, std::string topic, TopicState known,
               std::chrono::milliseconds interval, Doorbell& doorbell);
  TopicWatcher(const TopicWatcher&) = delete;
  TopicWatcher& operator=(const TopicWatcher&) = delete;
  ~TopicWatcher();

  // Whether the topic has vanished, or its cluster or its number of partitions is another.
  [[nodiscard]] bool changed() const { return changed_; }
  // Why the topic, or a partition of it, cannot be read just now. Null while it can.
  [[nodiscard]] const char* trouble() const { return trouble_; }

  // Ends the watch and starts a survey, which is repeated until the brokers answer it.
  void start_survey();
  // That answer, once it has come. It is either ok() or denied.
  std::optional<TopicState> take_survey();

  // A fetcher of librdkafka 2.0 or 2.1 that has filled a queue sleeps for up to a second, however
  // soon the queue is drained. Any request to its broker ends that sleep, so this sends one.
  void wake_fetchers();

  // Starts no further request.
  void stop();

 private:
  enum class Task { kStop, kSurvey, kWake, kCompare };

  void run() noexcept;
  Task next_task();
  void survey();
  void wake();
  void compare();
  void note_answer(const TopicState& state);

  const Client& client_;
  const std::string topic_;
  const std::chrono::milliseconds interval_;
  const std::chrono::milliseconds request_timeout_;
  Doorbell& doorbell_;
  std::atomic<bool> changed_ = false;
  std::atomic<const char*> trouble_ = nullptr;

  // Only the thread uses these.
  TopicState known_;
  bool last_answer_was_bad_ = false;
  std::chrono::steady_clock::time_point next_comparison_;

  std::mutex mutex_;
  std::condition_variable asked_;
  bool stopping_ = false;
  bool survey_wanted_ = false;
  bool wake_wanted_ = false;
  std::optional<TopicState> survey_;

  std::thread thread_;
};

}  // namespace freshet::kafka
