// The commands that run a model: train, predict, eval, and check for its config.

#include <filesystem>

#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/restart.h"
#include "job/scoring.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/prediction_log.h"
#include "sources/file/file_list.h"

namespace freshet::cli {
namespace {

constexpr std::chrono::seconds kLogInterval{10};

Metrics score(const Arguments& arguments, Purpose purpose) {
  list_files(arguments.input);  // A wrong path should not wait for a large model to load.
  const Checkpoint checkpoint = Checkpoint::require_latest(arguments.model_dir);
  const Settings trained = load_settings(checkpoint.config().layers());
  Settings settings = load_settings(with_overrides(checkpoint.config(), arguments).layers());
  settings.model_dir = arguments.model_dir;
  const Restart restart = plan_restart(trained, settings, checkpoint.manifest().tensors);
  LiveModel live(std::move(settings), &checkpoint, restart.conversion);

  ScoringOptions options{arguments.input, purpose, arguments.threads, log};
  if (purpose == Purpose::kPredict) options.sinks.push_back(std::make_shared<PredictionLog>("-"));
  return score_files(live, options);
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

}  // namespace

Config with_overrides(Config config, const Arguments& arguments) {
  for (const std::string& text : arguments.overrides) config.merge(text, "--set");
  return config;
}

void train(const Arguments& arguments) {
  catch_stop_signals();
  Config config = with_overrides(Config::from_file(arguments.config), arguments);
  if (!arguments.model_dir.empty()) config.set_model_dir(arguments.model_dir);
  if (!arguments.input.empty()) config.set_input(arguments.input);
  if (!arguments.rejected.empty()) {
    config.merge("rejected_output_path: " + config_string(arguments.rejected));
  }
  if (!arguments.input.empty() || !arguments.eval_input.empty()) {
    config.merge("eval_input_path: " + config_string(arguments.eval_input));
  }
  const Settings settings = load_settings(config.layers());
  check_paths(settings, arguments);
  if (!settings.eval_path.empty()) list_files(settings.eval_path);

  JobOptions options{.threads = arguments.threads, .until_end = arguments.until_end, .log = log};
  if (!arguments.predictions.empty()) {
    options.sinks.push_back(std::make_shared<PredictionLog>(arguments.predictions));
  }
  Metrics metrics;
  bool ended = false;
  {
    Job job = Job::open(config, options);
    job.start();
    ended = watch(job, kLogInterval);
    metrics = job.metrics();
  }
  if (!ended || settings.eval_path.empty()) return print_summary(metrics);

  Arguments evaluation;
  evaluation.model_dir = settings.model_dir;
  evaluation.input = settings.eval_path;
  evaluation.threads = arguments.threads;
  print_summary(metrics, score(evaluation, Purpose::kLearn));
}

void predict(const Arguments& arguments) { score(arguments, Purpose::kPredict); }

void eval(const Arguments& arguments) { print_summary(score(arguments, Purpose::kLearn)); }

void check(const Arguments& arguments) {
  print(with_overrides(Config::from_file(arguments.config), arguments).describe());
}

}  // namespace freshet::cli
