#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tests/bench/criteo_rows.h"

namespace freshet::bench {

enum class Way {
  kFile,
  kGzip,
  kZstd,
  kStdin,
  kKafka,
  kPush,
  kPredictor,
  kHttp,
  kTableTraining,
  kTableLookup
};
enum class Syntax { kCsv, kQuotedCsv, kJson, kTfExample, kLibsvm, kVw };

// One value for a column of CriteoRows.
using MakeItem = std::function<std::string(CriteoRows& rows, std::size_t column)>;

std::string criteo_id(CriteoRows& rows, std::size_t column);
std::string single_lane_ftrl();

// The defaults are the headline path, and each case changes as little of it as it can.
struct WideCase {
  std::string name;
  std::size_t columns = kColumns;
  MakeItem item = criteo_id;
  std::size_t items = 1;  // In each cell.
  std::string type = "STRING";
  std::string feature = "input_names: '{0}'";  // {0} is its column, and {1} the next.
  Syntax syntax = Syntax::kCsv;
  std::string model = single_lane_ftrl();  // The rest of the config.
  Way way = Way::kFile;
  int batch = 1;      // Records in each call or request, or Kafka's partitions.
  bool avx2 = false;  // Goes without AVX-512.

  [[nodiscard]] std::string config() const;
  // Without a line end or a frame.
  [[nodiscard]] std::string record(CriteoRows& rows) const;
};

std::vector<WideCase> wide_cases();

}  // namespace freshet::bench
