#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/table/shard.h"

namespace freshet {

// The processes that train one model, each with a shard of its tables. Every call but shard() is
// collective: all ranks make the same calls in the same order, each from one thread at a time. If a
// rank fails, the launcher ends the others.
class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  virtual ~Team() = default;

  [[nodiscard]] virtual Shard shard() const = 0;

  // Each rank gets its part of `out`. The parts of `out` and of `in` lie in the order of the ranks,
  // and have these sizes in bytes.
  virtual void exchange(const void* out, std::span<const std::size_t> out_sizes, void* in,
                        std::span<const std::size_t> in_sizes) = 0;

  // These leave the same result on every rank.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  // A rank that has to wait long for the others sleeps.
  virtual void max(std::span<std::int64_t> values) = 0;

  // By rank. gather() gives nothing to the ranks but the first.
  virtual std::vector<std::string> gather(std::string_view own) = 0;
  virtual std::vector<std::string> gather_all(std::string_view own) = 0;
  // Returns the first rank's.
  virtual std::string broadcast(std::string_view own) = 0;

  bool any(bool own) {
    std::array<std::int64_t, 1> flag{own ? 1 : 0};
    max(flag);
    return flag.front() != 0;
  }
};

// Where a team is optional, null is one process alone.
inline Shard shard_of(const Team* team) { return team != nullptr ? team->shard() : Shard(); }

}  // namespace freshet
