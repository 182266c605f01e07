#include <CLI/CLI.hpp>

#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/cli/launch.h"

namespace freshet::cli {
namespace {

void define_commands(CLI::App& app, Arguments& arguments) {
  const auto command = [&](const char* name, const char* help, void (*run)(const Arguments&)) {
    return app.add_subcommand(name, help)->callback([&arguments, run] { run(arguments); });
  };
  const auto takes_overrides = [&](CLI::App* owner) {
    owner->add_option("--set", arguments.overrides, "Config text to merge in; may be repeated")
        ->allow_extra_args(false);
    return owner;
  };
  const auto takes_config = [&](CLI::App* owner) {
    owner->add_option("CONFIG", arguments.config, "The config file")->required();
    return takes_overrides(owner);
  };
  const auto takes_model = [&](CLI::App* owner) {
    owner->add_option("MODEL_DIR", arguments.model_dir, "A directory of checkpoints")->required();
    return owner;
  };
  const auto takes_threads = [&](CLI::App* owner) {
    owner->add_option("--threads", arguments.threads, "Threads to use (default: all cores)")
        ->check(CLI::Range(1, 1024));
    return owner;
  };
  const auto input_option = [&](CLI::App* owner) {
    return takes_threads(owner)->add_option("--input", arguments.input,
                                            "Comma-separated files or globs; - is stdin");
  };
  const auto listen_option = [&](CLI::App* owner) {
    CLI::Option* listen = owner->add_option("--listen", arguments.listen,
                                            "Serve HTTP on PORT (of loopback) or HOST:PORT");
    owner
        ->add_option("--token-file", arguments.token_file,
                     "Holds the bearer token (default: the variable FRESHET_TOKEN)")
        ->needs(listen);
    owner->add_option("--http-threads", arguments.http_threads, "Threads that serve (default: 1)")
        ->check(CLI::Range(1, 1024))
        ->needs(listen);
    return listen;
  };

  CLI::App* showing = takes_threads(
      command("demo", "Train on a generated click stream, through embedded Kafka", demo));
  listen_option(showing);
  showing
      ->add_option("--seconds", arguments.seconds,
                   "How long to run (default: 10, or 300 with --listen)")
      ->check(CLI::Range(0.1, 1e6));

  CLI::App* training = takes_config(command("train", "Train, resuming from model_dir", train));
  input_option(training);
  listen_option(training);
  training->add_option("--model-dir", arguments.model_dir, "Replaces the config's model_dir");
  training->add_option("--eval-input", arguments.eval_input, "Files to evaluate on at the end");
  training->add_flag("--until-end", arguments.until_end, "Stop at the end of the Kafka topic");
  training->add_option("--predictions", arguments.predictions,
                       "Write each record's prediction from before it was learned");
  training->add_option("--rejected", arguments.rejected, "Append rejected records, as JSON lines");

  input_option(
      takes_overrides(takes_model(command("predict", "Print one prediction a record", predict))))
      ->required();
  input_option(takes_overrides(
      takes_model(command("eval", "Score labelled records without learning", eval))));
  CLI::App* serving = takes_overrides(
      takes_model(command("serve", "Serve predictions over HTTP, and follow a trainer", serve)));
  listen_option(serving)->required();
  serving
      ->add_option("--max-staleness", arguments.max_staleness_secs,
                   "Seconds without word from the trainer after which it is not ready")
      ->check(CLI::Range(0.001, 1e9));
  takes_model(command("inspect", "Describe the newest checkpoint as JSON", inspect))
      ->add_flag("--rows", arguments.rows, "Print a JSON line for each live key instead");
  input_option(
      takes_config(command("features", "Show the keys that each record turns into", features)))
      ->required();
  takes_config(command("check", "Validate a config and explain it", check));

  CLI::App* guessing = command("init", "Print a working config for a sample file", init);
  guessing->add_option("FILE", arguments.input, "CSV, TSV, JSON lines, libsvm or VW text")
      ->required();
  guessing->add_option("--label", arguments.label,
                       "The label's column: its name, or its number from 1");
}

// The ranks of a launch say it once between them.
[[noreturn]] void refuse_usage(const std::string& cause) {
  const std::string message = cause + "; see --help";
  Launch().end_all(ConfigError(message));
  throw ConfigError(message);
}

int run(int argc, char** argv) {
  CLI::App app("Freshet keeps a click or ranking model learning from a stream.", "freshet");
  app.set_version_flag("--version", FRESHET_VERSION);
  app.require_subcommand(0, 1);  // Or a misspelt command would be reported as a missing one.
  Arguments arguments;
  define_commands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    refuse_usage(error.what());
  }
  if (app.get_subcommands().empty()) refuse_usage("a command is required");
  return 0;
}

}  // namespace
}  // namespace freshet::cli

int main(int argc, char** argv) {
  try {
    return freshet::cli::run(argc, argv);
  } catch (const std::exception& error) {
    freshet::cli::end_if_output_is_unread();
    freshet::cli::log(freshet::LogLevel::kError, error.what());
    return freshet::cli::exit_status(error);
  }
}
