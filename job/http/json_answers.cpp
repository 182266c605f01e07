#include "engine/support/json_text.h"
#include "job/http/exposition.h"
#include "job/http/message.h"
#include "job/http/printable.h"

namespace freshet::http {

Response error_response(Status status, std::string_view message, std::optional<std::size_t> item) {
  Json json{{"error", message}};
  if (item) json["item"] = *item;
  return {status, kJson, to_text(json) + "\n"};
}

std::string status_json(const Metrics& metrics, const Traffic& traffic) {
  Json json = Json::object();
  json["health"] = printable(metrics.health);
  json["ready"] = metrics.ready;
  const auto add_numbers = [&](std::initializer_list<std::pair<const char*, double>> numbers) {
    for (const auto& [name, value] : numbers) json[name] = value;
  };
  add_numbers({{"examples", metrics.examples},
               {"rejected", metrics.rejected},
               {"loss", metrics.loss},
               {"auc", metrics.auc},
               {"recent_loss", metrics.recent.loss},
               {"recent_weighted_loss", metrics.recent.weighted_loss},
               {"recent_auc", metrics.recent.auc},
               {"recent_calibration", metrics.recent.calibration},
               {"keys", metrics.keys},
               {"waiting_keys", metrics.waiting_keys},
               {"evicted_keys", metrics.evicted_keys},
               {"table_bytes", metrics.table_bytes},
               {"stream_time_ms", metrics.stream_time_ms},
               {"lag", metrics.lag ? static_cast<double>(*metrics.lag) : Metrics::kNone},
               {"checkpoint_age_secs", metrics.checkpoint_age_secs},
               {"predict_requests", traffic.answered + traffic.refused}});

  // The rest are rows for the page's tables.
  for (const char* name : {"tables", "partitions", "causes", "rejections"}) {
    json[name] = Json::array();
  }
  for (const auto& [name, keys, waiting, evicted] : metrics.tables) {
    json["tables"].push_back(Json::array({printable(name), keys, waiting, evicted}));
  }
  for (const auto& [partition, lag] : metrics.lag_by_partition) {
    json["partitions"].push_back(Json::array({std::to_string(partition), lag}));
  }
  for (const auto& [cause, count] : metrics.rejected_by_cause) {
    json["causes"].push_back(Json::array({printable(cause), count}));
  }
  for (const auto& [place, cause, record] : metrics.latest_rejections) {
    json["rejections"].push_back(
        Json::array({printable(place), printable(cause), printable(record, "\t")}));
  }
  return to_text(json) + "\n";
}

}  // namespace freshet::http
