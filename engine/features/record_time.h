#pragma once

#include <cstdint>
#include <string_view>

#include "engine/config/settings.h"

namespace freshet {

struct RecordTime {
  enum class Fault : std::uint8_t { kNone, kUnreadable, kAmbiguous };

  std::int64_t ms = 0;  // Since the Unix epoch; 0 if there is none.
  Fault fault = Fault::kNone;
};

// Reads a number in the configured unit, or a date with an optional time of day and UTC offset:
// 2024-01-31T10:00:00.5+01:00, 2024/01/31, 31.01.2024, 31 Jan 2024, Jan 31, 2024 3:04 PM,
// 31/01/2024. Without an offset it is UTC. 01/02/2024 is ambiguous without a date order.
RecordTime parse_time(std::string_view text, const StreamSettings& stream,
                      bool decimal_comma = false);

}  // namespace freshet
