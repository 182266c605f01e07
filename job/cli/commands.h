#pragma once

#include <optional>
#include <string>
#include <vector>

#include "freshet/config.h"

namespace freshet::cli {

// What the command line said. Each command reads the parts that it offers.
struct Arguments {
  std::string config;
  std::string model_dir;
  std::string input;
  std::string eval_input;
  std::string predictions;
  std::string rejected;
  std::string label;
  std::string listen;
  std::string token_file;
  std::vector<std::string> overrides;
  int threads = 0;
  int http_threads = 1;
  bool until_end = false;
  bool rows = false;
  std::optional<double> seconds;
  std::optional<double> max_staleness_secs;
};

// They throw ConfigError for bad usage, and Error for any other failure.
void demo(const Arguments& arguments);
void train(const Arguments& arguments);
void predict(const Arguments& arguments);
void eval(const Arguments& arguments);
void serve(const Arguments& arguments);
void inspect(const Arguments& arguments);
void features(const Arguments& arguments);
void check(const Arguments& arguments);
void init(const Arguments& arguments);

// Lays each --set on top.
Config with_overrides(Config config, const Arguments& arguments);

}  // namespace freshet::cli
