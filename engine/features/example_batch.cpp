#include "engine/features/example_batch.h"

#include <limits>

#include "freshet/error.h"

namespace freshet {

void ExampleBatch::append(const ExampleBatch& from, std::size_t begin, std::size_t end) {
  if (begin == end) return;
  KeyBuffer& keys = features.keys;
  const std::uint32_t first_key = begin == 0 ? 0 : from.examples[begin - 1].keys_end;
  const auto shift = static_cast<std::uint32_t>(keys.size()) - first_key;
  keys.append(from.features.keys.all().first(from.examples[end - 1].keys_end).subspan(first_key));
  if (keys.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw Error("a batch has over 2^32 keys; lower batch_size");
  }
  for (std::size_t i = begin; i < end; ++i) {
    examples.emplace_back(from.examples[i]).keys_end += shift;
    if (!from.ids.empty()) ids.push_back(from.ids[i]);
  }
}

}  // namespace freshet
