#include "sources/kafka/client.h"

#include <fmt/format.h>
#include <syslog.h>

#include <array>
#include <utility>

#include "freshet/error.h"
#include "sources/kafka/properties.h"

namespace freshet::kafka {
namespace {

constexpr int kFirstVersionWithWorkingScram = 0x02060100;

}  // namespace

Client::Client(rd_kafka_type_t type, const KafkaProperties& properties,
               std::shared_ptr<Reporter> reporter, DeliveryCallback on_delivery)
    : reporter_(std::move(reporter)) {
  KafkaProperties all = properties;
  all.emplace_back("enable.random.seed", "false");
  all.emplace_back("log.queue", "true");
  all.emplace_back("log.thread.name", "false");
  Conf conf = make_conf(all);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), on_log);
  rd_kafka_conf_set_error_cb(conf.get(), on_error);
  if (on_delivery != nullptr) rd_kafka_conf_set_dr_msg_cb(conf.get(), on_delivery);

  std::array<char, 512> problem{};
  rd_kafka_conf_t* const given = conf.release();
  handle_.reset(rd_kafka_new(type, given, problem.data(), problem.size()));
  if (!handle_) {
    conf.reset(given);  // librdkafka takes it over only on success.
    throw ConfigError("the Kafka properties are unusable: " + reporter_->redact(problem.data()));
  }
  rd_kafka_set_log_queue(get(), nullptr);
}

std::int64_t Client::number(const char* property) const { return std::stoll(setting(property)); }

void Client::poll(std::chrono::milliseconds max_wait) {
  rd_kafka_poll(get(), static_cast<int>(max_wait.count()));
}

void Client::note_error(rd_kafka_resp_err_t code, std::string_view text) {
  errors_.insert(code);
  const std::string message = explain(code, text);
  const bool refusal = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
  // What follows the first error is mostly its consequence.
  if (cause_.empty() || (refusal && !refused_)) cause_ = message;
  refused_ = refused_ || refusal;
  if (reporter_->due(rd_kafka_err2name(code))) {
    reporter_->log(LogLevel::kWarning, "Kafka: " + message);
  }
}

void Client::on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
  try {
    const std::string_view subject = facility;
    if (subject == "FAIL" && level <= LOG_ERR) return;  // These reach on_error() too.
    Reporter& reporter = *static_cast<Client*>(rd_kafka_opaque(handle))->reporter_;
    if (level < LOG_DEBUG && subject != "CONFWARN" && !reporter.due(subject)) return;
    reporter.log(level <= LOG_WARNING ? LogLevel::kWarning : LogLevel::kInfo,
                 "Kafka: " + reporter.redact(text));
  } catch (...) {
    // Out of memory. The line is lost, but nothing may be thrown into C.
  }
}

void Client::on_error(rd_kafka_t* /*handle*/, int code, const char* text, void* self) {
  try {
    static_cast<Client*>(self)->note_error(static_cast<rd_kafka_resp_err_t>(code), text);
  } catch (...) {
    // As in on_log().
  }
}

std::string Client::setting(const char* property) const {
  std::array<char, 64> value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(rd_kafka_conf(get()), property, value.data(), &size);
  return value.data();
}

std::string Client::explain(rd_kafka_resp_err_t code, std::string_view text) const {
  std::string detail = reporter_->redact(text);
  if (code == RD_KAFKA_RESP_ERR__SSL) return "the TLS handshake failed: " + detail;
  if (code != RD_KAFKA_RESP_ERR__AUTHENTICATION) return detail;
  if (rd_kafka_version() < kFirstVersionWithWorkingScram &&
      setting("sasl.mechanisms").starts_with("SCRAM")) {
    detail += fmt::format(" (SCRAM with Kafka 4 needs librdkafka 2.6.1 or later; this is {})",
                          rd_kafka_version_str());
  }
  return "the login was refused: " + detail;
}

}  // namespace freshet::kafka
