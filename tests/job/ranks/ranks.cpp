#include "tests/job/ranks/ranks.h"

#include <csignal>
#include <sstream>
#include <stdexcept>

#include "engine/support/json_text.h"

namespace freshet::testing {
namespace {

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

Ranks::Ranks(const std::string& way, const Words& arguments)
    : launcher_(joined({way, dir_.path()}, arguments)) {}

void Ranks::signal_rank(int rank, int number) const {
  kill(std::stoi(read_file(dir_ / ("pid-" + std::to_string(rank)))), number);
}

Exit Ranks::wait() {
  if (eventually([&] { return !launcher_.running(); })) return launcher_.wait();
  launcher_.signal(SIGTERM);
  throw std::runtime_error("the ranks hang: " + launcher_.wait().err);
}

Exit run_on(int ranks, const Words& arguments) {
  return Ranks(std::to_string(ranks), arguments).wait();
}

SavedRows saved_rows(const std::string& model_dir) {
  const Exit exit = run_on(1, {"inspect", model_dir, "--rows"});
  if (exit.status != 0) throw std::runtime_error(exit.err);
  SavedRows rows;
  std::istringstream lines(exit.out);
  for (std::string line; std::getline(lines, line);) {
    const Json row = Json::parse(line);
    const SavedRow saved{row["admitted"], row["freq"], row["version"], row["values"]};
    if (!rows.try_emplace({row["table"], std::stoll(row["key"].get<std::string>())}, saved).second)
      throw std::runtime_error("a key is saved twice: " + line);
  }
  return rows;
}

std::int64_t saved_examples(const std::string& model_dir) {
  const Exit exit = run_on(1, {"inspect", model_dir});
  return exit.status == 0 ? Json::parse(exit.out)["examples"].get<std::int64_t>() : 0;
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace freshet::testing
