// EmbeddingTable's memory, and its lookups beside a hash map of separately allocated rows. Prints
// one JSON object.
//
//   table_bench memory|waiting|lookups|map-lookups KEYS

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <cstring>
#include <ctime>

#include "freshet/embedding_table.h"
#include "optim/random.h"
#include "tests/bench/process.h"

namespace freshet {
namespace {

using Keys = std::span<const std::int64_t>;

constexpr std::size_t kBatch = 1024;
constexpr std::size_t kLookupWidth = 32;

std::int64_t nth_key(std::uint64_t number) { return static_cast<std::int64_t>(Random(number)()); }

// Passes the first `count` keys to add(keys, number so far), in batches.
template <class Add>
void in_batches(std::size_t count, Add add) {
  std::vector<std::int64_t> keys;
  for (std::size_t number = 1; number <= count; ++number) {
    keys.push_back(nth_key(number));
    if (keys.size() < kBatch && number < count) continue;
    add(keys, number);
    keys.clear();
  }
}

// Looks after every batch from a fifth of the keys on, so that no moment of a rebuild is missed.
void measure_memory(std::size_t count, std::uint32_t filter_freq) {
  constexpr std::size_t kWidth = 16;
  const std::vector<float> gradients(kBatch * kWidth, 1);
  const double before = resident_bytes();
  EmbeddingTable table({.width = kWidth, .filter_freq = filter_freq});
  std::vector<double> bytes;
  in_batches(count, [&](Keys keys, std::size_t number) {
    table.apply_gradients(keys, std::span(gradients).first(keys.size() * kWidth));
    if (number < count / 5) return;
    bytes.push_back((resident_bytes() - before) / static_cast<double>(number));
  });
  const auto [least, most] = std::ranges::minmax(bytes);
  fmt::print("{{\"least\": {}, \"most\": {}}}\n", least, most);
}

// In processor time, on keys drawn evenly from those present. The checksum shows that both sides
// read the same.
template <class LookUp>
void time_lookups(std::size_t count, LookUp look_up) {
  constexpr std::size_t kBatches = 10'000;
  Random random(0);
  std::vector<std::int64_t> keys(kBatches * kBatch);
  for (std::int64_t& key : keys) key = nth_key(1 + random.below(count));
  std::vector<float> rows(kBatch * kLookupWidth);
  double checksum = 0;
  const std::clock_t start = std::clock();
  for (std::size_t batch = 0; batch < kBatches; ++batch) {
    look_up(Keys(keys).subspan(batch * kBatch, kBatch), std::span(rows));
    checksum += rows[random.below(rows.size())];
  }
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("{{\"rate\": {}, \"checksum\": {}}}\n", static_cast<double>(keys.size()) / seconds,
             checksum);
}

void time_table(std::size_t count) {
  EmbeddingTable table({.width = kLookupWidth});
  const std::vector<float> zeros(kBatch * kLookupWidth);
  in_batches(count, [&](Keys keys, std::size_t) {
    table.apply_gradients(keys, std::span(zeros).first(keys.size() * kLookupWidth));
  });
  EmbeddingReader reader = table.reader();
  time_lookups(count, [&](Keys keys, std::span<float> rows) { reader.look_up(keys, rows); });
}

// The map has the table's initial rows, and is spared the optimizer's state.
void time_map(std::size_t count) {
  using Row = std::array<float, kLookupWidth>;
  absl::flat_hash_map<std::int64_t, std::unique_ptr<Row>> map;
  EmbeddingTable source({.width = kLookupWidth});
  in_batches(count, [&](Keys keys, std::size_t) {
    for (const std::int64_t& key : keys) {
      source.look_up_for_training({&key, 1}, *(map[key] = std::make_unique<Row>()));
    }
  });
  time_lookups(count, [&](Keys keys, std::span<float> rows) {
    static constexpr Row kZeros{};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto found = map.find(keys[i]);
      std::memcpy(&rows[i * kLookupWidth], found == map.end() ? &kZeros : found->second.get(),
                  sizeof(Row));
    }
  });
}

}  // namespace
}  // namespace freshet

int main(int argc, char** argv) try {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode == "memory" || mode == "waiting") {
    freshet::measure_memory(std::stoull(argv[2]), mode == "waiting" ? 2 : 0);
  } else if (mode == "lookups") {
    freshet::time_table(std::stoull(argv[2]));
  } else if (mode == "map-lookups") {
    freshet::time_map(std::stoull(argv[2]));
  } else {
    throw std::invalid_argument("usage: table_bench memory|waiting|lookups|map-lookups KEYS");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
