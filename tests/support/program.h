#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace freshet::testing {

struct Exit {
  int status;  // Minus the signal, if one ended it.
  std::string out;
  std::string err;

  // A field of the JSON object on the last line of `out`.
  [[nodiscard]] double number(const std::string& field) const;
};

// A run of the freshet program, whose path is in FRESHET_PROGRAM.
class Program {
 public:
  explicit Program(const std::vector<std::string>& arguments);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  void write_input(std::string_view text) const;
  void signal(int number) const;
  [[nodiscard]] bool running() const;
  // Closes its input first, unless told otherwise.
  Exit wait(bool close_input = true);

 private:
  TempDir streams_;
  int input_ = -1;
  pid_t pid_ = 0;
};

Exit run(const std::vector<std::string>& arguments, std::string_view input = "");

struct KillOptions {
  unsigned seed = 1;
  unsigned most_saves = 1;  // That a run is left to make, deltas included.
  std::function<void()> after_kill = [] {};
};

// Kills `train` with SIGKILL at random moments, each after a new checkpoint or during start-up,
// and lets the last run finish. Returns how many kills found it running.
int train_with_kills(const std::vector<std::string>& arguments, const std::string& model_dir,
                     int kills, const KillOptions& options = {});

// Polls for up to a minute.
bool eventually(const std::function<bool()>& condition);

// A file in the folder of development data beside the checkout. Where that is absent it marks the
// test as skipped, or under CI=true as failed, and returns nothing.
std::optional<std::string> shared_file(std::string_view name);

}  // namespace freshet::testing
