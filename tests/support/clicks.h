#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace freshet::testing {

// Made-up rows for whole jobs, and an independent model of what a job should learn from them.
struct Click {
  int label;
  std::int64_t time;  // Seconds.
  std::string user;
  std::vector<std::string> tags;  // May repeat.
  double price;
  double weight;

  [[nodiscard]] std::string csv() const;
};

// One row a second, with users who come and go.
std::vector<Click> make_clicks(std::size_t count, std::uint64_t seed = 1);
std::string to_csv(const std::vector<Click>& clicks, std::size_t begin = 0,
                   std::size_t end = SIZE_MAX);

// Has a counter filter, eviction by stream time, sample weights, and no input or model_dir.
extern const char* const kClickConfig;

struct Reference {
  std::vector<double> predictions;
  double loss = 0;
  std::size_t keys = 0;
  std::size_t waiting_keys = 0;
};

// Textbook FTRL-Proximal in double precision under kClickConfig, on strings in a std::map.
Reference reference_run(const std::vector<Click>& clicks, bool squared_loss = false);

// Everything in the newest checkpoint that training depends on, with floats as their bits.
std::string model_bits(const std::string& model_dir);

}  // namespace freshet::testing
