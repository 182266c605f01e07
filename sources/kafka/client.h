#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "sources/kafka/handles.h"
#include "sources/kafka/kafka_options.h"
#include "sources/kafka/reporter.h"

namespace freshet::kafka {

// A librdkafka client that prints nothing and leaves the host's state alone. Its log lines and
// errors are handled inside poll(). Only get() and number() may be used by two threads at once.
class Client {
 public:
  using DeliveryCallback = void (*)(rd_kafka_t*, const rd_kafka_message_t*, void*);

  // Does not wait for a connection. Throws ConfigError.
  Client(rd_kafka_type_t type, const KafkaProperties& properties,
         std::shared_ptr<Reporter> reporter, DeliveryCallback on_delivery = nullptr);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  [[nodiscard]] rd_kafka_t* get() const { return handle_.get(); }
  // The value in force of a numeric global property.
  [[nodiscard]] std::int64_t number(const char* property) const;

  void poll(std::chrono::milliseconds max_wait = {});

  // Logs and remembers an error, as poll() does with its own.
  void note_error(rd_kafka_resp_err_t code, std::string_view text);
  // Whether this error has occurred since the last time of asking.
  bool take_error(rd_kafka_resp_err_t code) { return errors_.erase(code) > 0; }
  // The most telling error so far, without secrets. Empty if there was none.
  [[nodiscard]] const std::string& cause() const { return cause_; }
  // Whether a login or a TLS handshake has failed, which waiting will not cure.
  [[nodiscard]] bool refused() const { return refused_; }

 private:
  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void on_error(rd_kafka_t* handle, int code, const char* text, void* self);

  [[nodiscard]] std::string setting(const char* property) const;
  [[nodiscard]] std::string explain(rd_kafka_resp_err_t code, std::string_view text) const;

  std::shared_ptr<Reporter> reporter_;
  std::set<rd_kafka_resp_err_t> errors_;
  std::string cause_;
  bool refused_ = false;
  Handle<rd_kafka_t, rd_kafka_destroy> handle_;  // Last, since its callbacks use the rest.
};

}  // namespace freshet::kafka
