// FM, WideAndDeep and DeepFM; and Linear, where its optimizer has no loop of its own.

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "engine/config/describe.h"
#include "engine/config/sections.h"
#include "engine/support/text.h"
#include "engine/table/entry.h"

namespace freshet {
namespace {

constexpr std::size_t kMaxUnits = 16'384;
constexpr std::size_t kMaxWideWidth = 4096;
constexpr std::uint32_t kMaxBatchSize = 1 << 20;
constexpr float kMax = 1e12F;

Activation read_activation(const ConfigDocument& document, const proto::DeepModel::DNN& dnn) {
  const std::string_view name = without_tensorflow_prefix(dnn.activation());
  const auto* found = std::ranges::find_if(
      kActivationNames, [&](std::string_view known) { return equal_ignoring_case(name, known); });
  document.require(found != kActivationNames.end(), {dnn, "activation"},
                   fmt::format("must be one of {}", fmt::join(kActivationNames, ", ")));
  return static_cast<Activation>(found - kActivationNames.begin());
}

DnnSettings read_dnn(const ConfigDocument& document, const proto::DeepModel::DNN& dnn,
                     std::uint32_t batch_size) {
  const auto& units = dnn.hidden_units();
  if (units.empty() || (units.size() == 1 && units[0] == 0)) return {};
  DnnSettings settings{{}, {}, read_activation(document, dnn), dnn.use_bn()};
  document.require(dnn.dropout_ratio().empty() || dnn.dropout_ratio_size() >= units.size(),
                   {dnn, "dropout_ratio"}, "needs an entry for each layer");
  for (int i = 0; i < units.size(); ++i) {
    settings.units.push_back(
        document.within<std::size_t>({dnn, "hidden_units", i}, units[i], 1, kMaxUnits));
    const float dropout = dnn.dropout_ratio().empty() ? 0 : dnn.dropout_ratio(i);
    settings.dropout.push_back(document.within({dnn, "dropout_ratio", i}, dropout, 0, 0.9999F));
  }
  document.require(
      batch_size > 1 || (!dnn.use_bn() && settings.activation != Activation::kDice),
      {dnn, dnn.use_bn() ? "use_bn" : "activation"},
      "normalises each batch, and so learns nothing at batch_size 1; use_bn is on unless "
      "it is set to false");
  return settings;
}

const proto::DeepModel& model_block(const ConfigDocument& document, Architecture architecture) {
  const proto::ModelConfig& model = document.config().model_config();
  const auto require = [&](bool present, const char* name) {
    document.require(present, {model, name},
                     fmt::format("is missing; {} needs it", model.model_class()));
  };
  if (architecture == Architecture::kFm) {
    require(model.has_fm(), "fm");
    document.require(!model.fm().has_dnn() && !model.fm().has_final_dnn(), {model, "fm"},
                     "has no layers; DeepFM does");
    return model.fm();
  }
  const bool deep_fm = architecture == Architecture::kDeepFm;
  require(deep_fm ? model.has_deepfm() : model.has_wide_and_deep(),
          deep_fm ? "deepfm" : "wide_and_deep");
  return deep_fm ? model.deepfm() : model.wide_and_deep();
}

void check_interactions(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                        const Settings& settings) {
  const NetworkSettings& network = settings.model.network;
  const EmbeddingSettings* first = nullptr;
  for (const EmbeddingSettings& embedding : network.embeddings) {
    if (embedding.group != network.interacting_group()) continue;
    if (first == nullptr) first = &embedding;
    document.require(
        embedding.width == first->width, {*origins[embedding.feature].config, "embedding_dim"},
        fmt::format("gives {} numbers and {} gives {}, but FM needs one width", embedding.width,
                    quote(settings.features[first->feature].name), first->width));
  }
}

void read_layers(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                 Settings& settings) {
  NetworkSettings& network = settings.model.network;
  const proto::DataConfig& data = document.config().data_config();
  document.require(!names_its_features(settings.data.format), {data, "format"},
                   "has no columns to embed, so it suits only a Linear model");
  const std::uint32_t batch_size =
      document.within({data, "batch_size"}, data.batch_size(), 1, kMaxBatchSize);
  const proto::DeepModel& block = model_block(document, network.architecture);
  network.dnn = read_dnn(document, block.dnn(), batch_size);
  network.final_dnn = read_dnn(document, block.final_dnn(), batch_size);
  network.dense_l2 =
      block.has_dense_regularization()
          ? document.within({block, "dense_regularization"}, block.dense_regularization(), 0, kMax)
          : document.within({block, "l2_regularization"}, block.l2_regularization(), 0, kMax);

  const bool has_top = !network.final_dnn.units.empty();
  document.require(
      has_top || block.wide_output_dim() == 1 || network.architecture != Architecture::kDeepFm,
      {block, "wide_output_dim"}, "must be 1 without final_dnn");
  const std::size_t wide_width =
      has_top ? document.within<std::size_t>({block, "wide_output_dim"}, block.wide_output_dim(), 1,
                                             kMaxWideWidth)
              : 1;
  read_embeddings(document, origins, wide_width, settings);
  if (network.architecture != Architecture::kWideAndDeep)
    check_interactions(document, origins, settings);
}

void add_linear_embeddings(Settings& settings) {
  for (TableSettings& table : settings.tables) {
    table.columns.push_back({table.name, 1, {.kind = Initializer::Kind::kConstant}});
  }
  for (std::size_t i = 0; i < settings.features.size(); ++i) {
    const FeatureSettings& feature = settings.features[i];
    settings.model.network.embeddings.push_back({.feature = i,
                                                 .group = Group::kWide,
                                                 .width = 1,
                                                 .table = feature.table,
                                                 .combiner = feature.combiner});
  }
}

void read_optimizers(const ConfigDocument& document, Settings& settings) {
  const proto::TrainConfig& train = document.config().train_config();
  NetworkSettings& network = settings.model.network;
  const bool wide_and_deep = network.architecture == Architecture::kWideAndDeep;
  const int count = train.optimizer_config_size();
  document.require(
      count >= 1 && count <= (wide_and_deep ? 3 : 2), {train, "optimizer_config"},
      fmt::format("must be given from 1 to {} times for this model", wide_and_deep ? 3 : 2));
  for (const proto::Optimizer& optimizer : train.optimizer_config()) {
    const bool trains_tables =
        network.optimizers.empty() || (wide_and_deep && network.optimizers.size() == 1);
    if (trains_tables && (optimizer.has_adam_optimizer() || optimizer.has_adamw_optimizer())) {
      settings.notices.push_back(document.describe(
          {optimizer},
          "Adam moves only the table rows that a batch touches, like lazy_adam_optimizer"));
    }
    network.optimizers.push_back(read_optimizer(document, optimizer));
  }
  if (count == 2 && !wide_and_deep) {
    settings.notices.emplace_back(
        "the first optimizer trains all tables, wide and deep, and the second the dense variables");
  }
  const proto::Optimizer& first = train.optimizer_config(0);
  network.embedding_gradient_scale =
      document.within({first, "embedding_learning_rate_multiplier"},
                      first.embedding_learning_rate_multiplier(), 0, kMax);
  network.max_gradient_norm =
      std::max(document.within({train, "gradient_clipping_by_norm"},
                               train.gradient_clipping_by_norm(), -kMax, kMax),
               0.0F);
}

std::function<bool(const std::string&)> read_frozen(const ConfigDocument& document) {
  const proto::TrainConfig& train = document.config().train_config();
  std::vector<std::regex> patterns;
  for (int i = 0; i < train.freeze_gradient_size(); ++i) {
    try {
      patterns.emplace_back(train.freeze_gradient(i));
    } catch (const std::regex_error& error) {
      document.fail({train, "freeze_gradient", i}, error.what());
    }
  }
  return [patterns](const std::string& name) {
    return std::ranges::any_of(patterns, [&](const std::regex& pattern) {
      return std::regex_search(name + ":0", pattern);
    });
  };
}

}  // namespace

void read_network(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                  Settings& settings) {
  const proto::ModelConfig& model = document.config().model_config();
  NetworkSettings& network = settings.model.network;
  settings.model.kind = ModelKind::kNetwork;
  document.require(settings.features.size() < kMaxTables, {document.config(), "feature_config"},
                   fmt::format("is past this model's limit of {} features", kMaxTables));
  network.seed = document.config().train_config().seed();
  network.is_frozen = read_frozen(document);
  network.embedding_l2 = document.within({model, "embedding_regularization"},
                                         model.embedding_regularization(), 0, kMax);
  read_optimizers(document, settings);
  if (network.architecture == Architecture::kLinear) return add_linear_embeddings(settings);
  read_layers(document, origins, settings);
}

}  // namespace freshet
