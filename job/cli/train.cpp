// The commands that run a model: train, predict, eval, and check for its config.

#include <filesystem>

#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/cli/launch.h"
#include "job/cli/listening.h"
#include "job/http/printable.h"
#include "job/inputs.h"
#include "job/restart.h"
#include "job/scoring.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/prediction_log.h"
#include "sources/file/file_list.h"

namespace freshet::cli {
namespace {

// The newest model in the directory, under its own config and any --set.
std::unique_ptr<LiveModel> load_model(const Arguments& arguments) {
  const Checkpoint checkpoint = Checkpoint::require_latest(arguments.model_dir);
  checkpoint.report_damage(log);
  const Settings trained = load_settings(checkpoint.config().layers());
  Settings settings = load_settings(with_overrides(checkpoint.config(), arguments).layers());
  settings.model_dir = arguments.model_dir;
  const Restart restart = plan_restart(trained, settings, checkpoint.manifest().tensors);
  return std::make_unique<LiveModel>(std::move(settings), &checkpoint, restart.conversion);
}

// Null if there is none. It connects to nothing yet, but fails on a wrong path or property.
std::unique_ptr<Source> make_eval_input(const Settings& settings) {
  if (settings.eval_kafka) return make_kafka_input(*settings.eval_kafka, true);
  if (settings.eval_path.empty()) return nullptr;
  list_files(settings.eval_path);
  return make_file_input(settings.data, settings.eval_path, Purpose::kEvaluate);
}

// Fails before anything is created or overwritten.
void check_paths(const Settings& settings, const Arguments& arguments) {
  if (settings.model_dir.empty()) throw ConfigError("set model_dir in the config, or --model-dir");
  if (settings.kafka) return;
  if (settings.input_path.empty()) {
    throw ConfigError("there is no input: set train_input_path or kafka_train_input, or --input");
  }
  for (const std::string& file : list_files(settings.input_path)) {
    std::error_code absent;
    for (const std::string& output : {arguments.predictions, settings.rejected_path}) {
      if (std::filesystem::equivalent(file, output, absent)) {
        throw ConfigError("an output would overwrite the input " + file);
      }
    }
  }
}

Config training_config(const Arguments& arguments) {
  Config config = with_overrides(Config::from_file(arguments.config), arguments);
  if (!arguments.model_dir.empty()) config.set_model_dir(arguments.model_dir);
  if (!arguments.input.empty()) config.set_input(arguments.input);
  if (!arguments.rejected.empty()) {
    config.merge("rejected_output_path: " + config_string(arguments.rejected));
  }
  if (!arguments.input.empty() || !arguments.eval_input.empty()) {
    config.merge("eval_input_path: " + config_string(arguments.eval_input));
  }
  return config;
}

void train_as_rank(const Arguments& arguments, Launch& launch) {
  const Config config = training_config(arguments);
  const Settings settings = load_settings(config.layers());
  check_paths(settings, arguments);

  std::unique_ptr<Source> eval_input;
  JobOptions options{.threads = arguments.threads, .until_end = arguments.until_end};
  if (launch.leads()) {
    eval_input = make_eval_input(settings);
    options.http = http_options(arguments);
    if (!arguments.predictions.empty()) {
      options.sinks.push_back(std::make_shared<PredictionLog>(arguments.predictions));
    }
  }
  Metrics metrics;
  bool ended = false;
  {
    Job job = launch.open(config, options);
    ended = launch.run(job);
    metrics = job.metrics();
  }
  const Json ranks = launch.leave();
  if (!launch.leads()) return;

  std::optional<Evaluation> evaluation;
  if (ended && eval_input) {
    Arguments trained;
    trained.model_dir = settings.model_dir;
    evaluation =
        score_source(*load_model(trained), *eval_input,
                     {.threads = arguments.threads, .log = log, .interrupted = stop_was_signalled});
  }
  print_summary(metrics, evaluation ? &*evaluation : nullptr, ranks);
}

}  // namespace

Config with_overrides(Config config, const Arguments& arguments) {
  for (const std::string& text : arguments.overrides) config.merge(text, "--set");
  return config;
}

void train(const Arguments& arguments) {
  catch_stop_signals();
  Launch launch;
  try {
    train_as_rank(arguments, launch);
  } catch (const std::exception& error) {
    launch.end_all(error);
    throw;
  }
}

void predict(const Arguments& arguments) {
  list_files(arguments.input);  // A wrong path should not wait for a large model to load.
  const std::unique_ptr<LiveModel> live = load_model(arguments);
  const auto input = make_file_input(live->settings().data, arguments.input, Purpose::kPredict);
  score_source(*live, *input,
               {Purpose::kPredict, arguments.threads, log, {std::make_shared<PredictionLog>("-")}});
}

void eval(const Arguments& arguments) {
  Arguments with_input = arguments;
  if (!arguments.input.empty()) {
    list_files(arguments.input);
    with_input.overrides.push_back("eval_input_path: " + config_string(arguments.input));
  }
  const std::unique_ptr<LiveModel> live = load_model(with_input);
  const std::unique_ptr<Source> input = make_eval_input(live->settings());
  if (!input) throw ConfigError("there is no input: give --input, or kafka_eval_input in --set");
  if (const auto evaluation =
          score_source(*live, *input, {.threads = arguments.threads, .log = log})) {
    print_summary(*evaluation);
  }
}

void check(const Arguments& arguments) {
  print(printable(with_overrides(Config::from_file(arguments.config), arguments).describe(), "\n"));
}

}  // namespace freshet::cli
