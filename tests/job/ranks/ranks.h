#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/support/program.h"

namespace freshet::testing {

using Words = std::vector<std::string>;

// A run of the program through the script `launch`. `way` is a number of ranks, or "namespaces".
class Ranks {
 public:
  Ranks(const std::string& way, const Words& arguments);

  void signal_launcher(int number) const { launcher_.signal(number); }
  // The rank must have started.
  void signal_rank(int rank, int number) const;
  // Throws if the launcher still runs after a minute.
  Exit wait();
  // Holds what the script writes.
  [[nodiscard]] const TempDir& dir() const { return dir_; }

 private:
  TempDir dir_;
  Program launcher_;
};

Exit run_on(int ranks, const Words& arguments);

// As `inspect --rows` prints it.
struct SavedRow {
  bool admitted;
  std::int64_t freq;
  std::int64_t version;
  std::vector<double> values;
};

// By table and key.
using SavedRows = std::map<std::pair<std::string, std::int64_t>, SavedRow>;

SavedRows saved_rows(const std::string& model_dir);
// In the newest checkpoint; 0 without one.
std::int64_t saved_examples(const std::string& model_dir);

std::size_t occurrences(const std::string& text, const std::string& part);

}  // namespace freshet::testing
