#include "engine/config/config_document.h"

#include <fmt/format.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "engine/config/vocabulary.h"
#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {
namespace {

namespace pb = google::protobuf;

constexpr int kFirstIgnoredField = 100;
constexpr int kFirstRefusedField = 200;

// Keeps the first error. Warnings would otherwise go to stderr.
class FirstError : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (!text_.empty()) return;
    line_ = line + 1;
    // The parser quotes the offending token, which may be a Kafka property with its secret.
    const std::size_t equals = message.find('=');
    text_ = equals == std::string::npos ? message : message.substr(0, equals + 1) + "...";
    constexpr std::string_view kPackage = "freshet.proto.";
    if (const auto at = text_.find(kPackage); at != std::string::npos) {
      text_.erase(at, kPackage.size());
    }
  }

  [[nodiscard]] std::string describe(std::string_view file, int lines_before) const {
    return fmt::format("{}:{}: {}", file, lines_before + line_, text_);
  }

 private:
  int line_ = 0;
  std::string text_;
};

struct Block {
  std::string text;
  int lines_before;
};

// The parser remembers lines only within the first of two like messages, so each top-level message
// is parsed alone.
std::vector<Block> top_level_blocks(std::string_view text) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError left_to_the_parser;
  pb::io::Tokenizer tokens(&stream, &left_to_the_parser);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  std::vector<Block> blocks;
  int line = 0;
  for (int depth = 0; tokens.Next();) {
    const auto& token = tokens.current();
    if (depth == 0 && tokens.previous().text == "}" && token.line > tokens.previous().line &&
        token.type == pb::io::Tokenizer::TYPE_IDENTIFIER) {
      blocks.push_back({"", line});
      for (; line < token.line; ++line) {
        const std::size_t length = text.find('\n') + 1;
        blocks.back().text += text.substr(0, length);
        text.remove_prefix(length);
      }
    }
    if (token.text == "{" || token.text == "<" || token.text == "[") ++depth;
    if (token.text == "}" || token.text == ">" || token.text == "]") --depth;
  }
  blocks.push_back({std::string(text), line});
  return blocks;
}

std::vector<const pb::FieldDescriptor*> fields_of(const pb::Message& message) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

int count_of(const pb::Message& message, const pb::FieldDescriptor* field) {
  return field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
}

const pb::Message& child_of(const pb::Message& message, const pb::FieldDescriptor* field,
                            int index) {
  const pb::Reflection& reflection = *message.GetReflection();
  return field->is_repeated() ? reflection.GetRepeatedMessage(message, field, index)
                              : reflection.GetMessage(message, field);
}

bool holds_default(const pb::Message& message, const pb::FieldDescriptor* field) {
  if (field->is_repeated() || field->message_type() != nullptr) return false;
  const std::unique_ptr<pb::Message> blank(message.New());
  std::string value;
  std::string default_value;
  pb::TextFormat::PrintFieldValueToString(message, field, -1, &value);
  pb::TextFormat::PrintFieldValueToString(*blank, field, -1, &default_value);
  return value == default_value;
}

bool holds_refused_message(const pb::Message& message) {
  return std::ranges::any_of(fields_of(message), [&](const pb::FieldDescriptor* field) {
    for (int i = 0; field->message_type() != nullptr && i < count_of(message, field); ++i) {
      if (field->number() >= kFirstRefusedField ||
          holds_refused_message(child_of(message, field, i)))
        return true;
    }
    return false;
  });
}

// The schema leaves the messages that are not implemented empty, so what they hold fails to parse.
// Reading it leniently lets check_support() name them instead. Returns whether it would.
bool is_refused_anyway(const std::string& text, proto::Config& written) {
  FirstError ignored;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&ignored);
  parser.AllowUnknownField(true);
  written.Clear();
  return parser.MergeFromString(text, &written) && holds_refused_message(written);
}

// An override that names an optimizer means to change the one there is, not to add a second.
void fold_optimizer(proto::Config& base, proto::Config& layer) {
  if (base.train_config().optimizer_config_size() != 1 ||
      layer.train_config().optimizer_config_size() != 1) {
    return;
  }
  proto::Optimizer folded = base.train_config().optimizer_config(0);
  folded.MergeFrom(layer.train_config().optimizer_config(0));
  *layer.mutable_train_config()->mutable_optimizer_config(0) = folded;
  base.mutable_train_config()->clear_optimizer_config();
}

}  // namespace

std::string one_line(const pb::Message& message) {
  std::string text;
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.PrintToString(message, &text);
  return std::string(trim(text));
}

// Notes where the fields of one layer were written, under the messages that they were merged into.
class ConfigDocument::Recorder {
 public:
  Recorder(ConfigDocument& document, std::string_view file, int lines_before)
      : document_(document), file_(file), lines_before_(lines_before) {}

  void record(const pb::Message& written, const pb::TextFormat::ParseInfoTree* tree,
              const pb::Message& merged, const Place& place) {
    document_.places_[{&merged, "", -1}] = place;
    for (const pb::FieldDescriptor* field : fields_of(written)) {
      Place own{place.line, (place.path.empty() ? "" : place.path + ".") + field->name()};
      const int count = count_of(written, field);
      const int earlier = count_of(merged, field) - count;
      for (int i = 0; i < count; ++i) {
        const int index = field->is_repeated() ? i : -1;
        const int line = tree != nullptr ? tree->GetLocation(field, index).line : -1;
        if (line >= 0) own.line = fmt::format("{}:{}", file_, lines_before_ + line + 1);
        if (i == 0) document_.places_[{&merged, field->name(), -1}] = own;
        if (field->message_type() != nullptr) {
          record(child_of(written, field, i),
                 tree != nullptr ? tree->GetTreeForNested(field, index) : nullptr,
                 child_of(merged, field, earlier + i), own);
        } else if (line >= 0) {
          document_.places_[{&merged, field->name(), earlier + i}] = own;
        }
      }
    }
  }

 private:
  ConfigDocument& document_;
  std::string_view file_;
  int lines_before_;
};

ConfigDocument::ConfigDocument(std::span<const ConfigText> layers) : name_(layers.front().name) {
  for (const ConfigText& layer : layers) merge(layer);
}

void ConfigDocument::merge(const ConfigText& layer) {
  const std::string_view text = without_byte_order_mark(layer.text);
  const bool overrides_optimizer = config_.train_config().optimizer_config_size() == 1;
  for (const Block& block : top_level_blocks(text)) {
    proto::Config written;
    FirstError error;
    pb::TextFormat::ParseInfoTree tree;
    pb::TextFormat::Parser parser;
    parser.RecordErrorsTo(&error);
    parser.WriteLocationsTo(&tree);
    if (!parser.MergeFromString(block.text, &written) && !is_refused_anyway(block.text, written)) {
      throw ConfigError(error.describe(layer.name, block.lines_before));
    }
    if (overrides_optimizer) fold_optimizer(config_, written);
    config_.MergeFrom(written);
    Recorder(*this, layer.name, block.lines_before).record(written, &tree, config_, {name_, ""});
  }
}

std::string ConfigDocument::describe(const ConfigField& field, std::string_view problem) const {
  const std::string name(field.name);
  for (const int index : {field.index, -1}) {
    if (const auto found = places_.find({&field.message, name, index}); found != places_.end()) {
      return fmt::format("{}: {}: {}", found->second.line, found->second.path, problem);
    }
  }
  const auto parent = places_.find({&field.message, "", -1});
  const Place place = parent != places_.end() ? parent->second : Place{name_, ""};
  return fmt::format("{}: {}{}{}: {}", place.line, place.path, place.path.empty() ? "" : ".", name,
                     problem);
}

void ConfigDocument::fail(const ConfigField& field, std::string_view problem) const {
  throw ConfigError(describe(field, problem));
}

void ConfigDocument::require_within(const ConfigField& field, double value, double low,
                                    double high) const {
  require(value >= low && value <= high, field,
          fmt::format("must be from {:g} to {:g}, not {:g}", low, high, value));
}

std::vector<std::string> ConfigDocument::check_support() const {
  std::vector<std::string> ignored;
  check_support(config_, ignored);
  return ignored;
}

void ConfigDocument::check_support(const pb::Message& message,
                                   std::vector<std::string>& ignored) const {
  for (const pb::FieldDescriptor* field : fields_of(message)) {
    if (field->number() >= kFirstRefusedField) {
      require(holds_default(message, field), {message, field->name()}, "is not supported");
    } else if (field->number() >= kFirstIgnoredField) {
      if (std::ranges::count(ignored, field->name()) == 0) ignored.push_back(field->name());
    } else if (field->message_type() != nullptr) {
      for (int i = 0; i < count_of(message, field); ++i) {
        check_support(child_of(message, field, i), ignored);
      }
    }
  }
}

const std::vector<std::string>& ConfigDocument::vocabulary_file(const std::string& path) const {
  if (!vocabulary_files_.contains(path)) vocabulary_files_[path] = read_vocabulary_file(path);
  return vocabulary_files_[path];
}

}  // namespace freshet
