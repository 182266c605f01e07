#include "job/http/predict_route.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <deque>
#include <stdexcept>
#include <vector>

#include "engine/formats/json_name.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "job/model_slot.h"

namespace freshet::http {
namespace {

namespace json = simdjson::ondemand;

static_assert(kBodyPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 16;
constexpr std::size_t kMaxPathBytes = 256;
constexpr std::size_t kMaxValues = std::size_t{1} << 20;
// The buffers that a longer body has grown are given back.
constexpr std::size_t kRoutineBodyBytes = std::size_t{1} << 20;

struct BadRequest : std::runtime_error {
  explicit BadRequest(const std::string& cause, Status status = Status::kBadRequest)
      : std::runtime_error(cause), status(status) {}

  Status status;
};

[[noreturn, gnu::cold]] void fail_syntax(std::string_view cause) {
  throw BadRequest(fmt::format("it is not valid JSON: {}", cause));
}

template <class T>
[[gnu::always_inline]] inline T checked(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) fail_syntax(simdjson::error_message(result.error()));
  return std::move(result).value_unsafe();
}

}  // namespace

// One request's items. Scalars are taken as the text that was written, as in a record of JSON, so
// no id is rounded and no number respelt.
class PredictRoute::Batch {
 public:
  Response answer(std::string_view body, Predictor& predictor) {
    try {
      read(body);
      predict(predictor);
    } catch (const BadRequest& fault) {
      std::string cause = fault.what();
      if (!field_.empty()) cause = fmt::format("{}: {}", quote(field_), cause);
      if (item_) cause = fmt::format("item {}: {}", *item_, cause);
      return error_response(fault.status, cause, item_);
    }
    return {Status::kOk, kJson, predictions_text()};
  }

 private:
  struct Item {
    std::optional<std::string_view> record;
    std::size_t fields_end;
  };

  void read(std::string_view body) {
    items_.clear();
    fields_.clear();
    paths_.clear();
    lists_.clear();
    values_ = 0;
    item_.reset();
    field_ = {};
    body = trim(body);
    is_array_ = body.starts_with('[');
    has_escapes_ = body.find('\\') != std::string_view::npos;
    if (!is_array_ && !body.starts_with('{') && !body.starts_with('"')) {
      throw BadRequest(
          "the body must be JSON: an object of fields, a record in a string, or an array of those");
    }
    json::document document =
        checked(parser_.iterate(body.data(), body.size(), body.size() + kBodyPadding));
    if (is_array_) {
      read_items(checked(document.get_array()));
    } else {
      read_item(document, body);
    }
    if (document.current_location().error() == simdjson::SUCCESS) {
      fail_syntax("there is more after its end");
    }
  }

  void read_items(json::array array) {
    for (auto element : array) {
      if (items_.size() == kMaxItems) {
        throw BadRequest(fmt::format("there are over {} items", kMaxItems), Status::kTooLarge);
      }
      item_ = items_.size();
      json::value value = checked(element);
      read_item(value, value.raw_json_token());
      item_.reset();
    }
  }

  template <class Node>
  void read_item(Node& node, std::string_view text) {
    if (text.starts_with('"'))
      return items_.push_back({checked(node.get_string()), fields_.size()});
    if (!text.starts_with('{')) {
      throw BadRequest("it is neither an object of fields nor a record in a string");
    }
    read_fields(checked(node.get_object()), "", 1);
    items_.push_back({std::nullopt, fields_.size()});
  }

  // An object within an object gives fields with dotted names.
  void read_fields(json::object object, std::string_view parent, int depth) {
    for (auto member : object) {
      json::field field = checked(member);
      field_ = has_escapes_ ? checked(field.unescaped_key()) : plain_name(field);
      if (depth > 1) {
        if (parent.size() > kMaxPathBytes) throw BadRequest("the name of its parent is too long");
        field_ = paths_.emplace_back(fmt::format("{}.{}", parent, field_));
      }
      json::value& value = field.value();
      if (value.raw_json_token().starts_with('{')) {
        count_value(depth);
        read_fields(checked(value.get_object()), field_, depth + 1);
      } else {
        fields_.push_back({field_, read_value(value, depth)});
      }
      field_ = {};
    }
  }

  [[gnu::always_inline]] Value read_value(json::value& value, int depth) {
    count_value(depth);
    const std::string_view token = trim(value.raw_json_token());
    if (token.starts_with('"')) {
      if (has_escapes_) return checked(value.get_string());
      checked(value.get_raw_json_string());
      return token.substr(1, token.size() - 2);
    }
    if (token.starts_with('[')) return read_list(checked(value.get_array()), depth + 1);
    if (token.starts_with('{')) throw BadRequest("a list cannot hold an object");
    if (token == "null") return {};
    const bool plain = !token.empty() && std::ranges::all_of(token, is_digit);
    if (!plain && token != "true" && token != "false" && !parse_real(token)) {
      fail_syntax(quote(token) + " is no value");
    }
    return token;
  }

  [[gnu::noinline]] Value read_list(json::array array, int depth) {
    std::vector<Value>& list = lists_.emplace_back();
    for (auto element : array) {
      json::value item = checked(element);
      list.push_back(read_value(item, depth));
    }
    return std::span<const Value>(list);
  }

  void count_value(int depth) {
    if (depth > kMaxDepth) throw BadRequest(fmt::format("it is nested over {} deep", kMaxDepth));
    if (++values_ > kMaxValues) {
      throw BadRequest(fmt::format("the body has over {} values", kMaxValues), Status::kTooLarge);
    }
  }

  // Each run of items of one kind is one call.
  void predict(Predictor& predictor) {
    predictions_.resize(items_.size());
    for (std::size_t begin = 0, end = 0; begin < items_.size(); begin = end) {
      const bool raw = items_[begin].record.has_value();
      records_.clear();
      requests_.clear();
      for (; end < items_.size() && items_[end].record.has_value() == raw; ++end) {
        raw ? records_.push_back(*items_[end].record) : requests_.push_back(fields_of(end));
      }
      const std::span<float> run = std::span(predictions_).subspan(begin, end - begin);
      raw ? predictor.predict(records_, run) : predictor.predict(requests_, run);
      for (std::size_t i = 0; i < run.size(); ++i) {
        if (!std::isnan(run[i])) continue;
        const std::string cause(predictor.rejection(i));
        if (cause.starts_with(kNoModel)) throw BadRequest(cause, Status::kUnavailable);
        if (is_array_) item_ = begin + i;
        throw BadRequest(cause);
      }
    }
  }

  [[nodiscard]] Fields fields_of(std::size_t item) const {
    return Fields(fields_)
        .first(items_[item].fields_end)
        .subspan(item == 0 ? 0 : items_[item - 1].fields_end);
  }

  // With the digits of `freshet predict`.
  [[nodiscard]] std::string predictions_text() const {
    std::array<char, 32> digits{};
    std::string text;
    text.reserve(digits.size() + digits.size() / 2 * predictions_.size());
    text = R"({"predictions":[)";
    for (const float prediction : predictions_) {
      if (text.back() != '[') text += ',';
      text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), prediction).ptr);
    }
    text += "]}\n";
    return text;
  }

  json::parser parser_;
  bool is_array_ = false;
  bool has_escapes_ = false;
  std::size_t values_ = 0;
  // What is to blame for a fault just now.
  std::optional<std::size_t> item_;
  std::string_view field_;

  std::vector<Item> items_;
  std::vector<Field> fields_;
  std::deque<std::string> paths_;
  std::deque<std::vector<Value>> lists_;
  std::vector<std::string_view> records_;
  std::vector<Fields> requests_;
  std::vector<float> predictions_;
};

PredictRoute::PredictRoute(Predictor predictor)
    : predictor_(std::move(predictor)), batch_(std::make_unique<Batch>()) {}

PredictRoute::~PredictRoute() = default;

Response PredictRoute::answer(std::string_view body) {
  return body.size() > kRoutineBodyBytes ? Batch().answer(body, predictor_)
                                         : batch_->answer(body, predictor_);
}

}  // namespace freshet::http
