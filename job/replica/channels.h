#pragma once

#include <memory>

#include "engine/config/settings.h"
#include "sinks/deltas/channel.h"

namespace freshet {

// The ends of the channel that incr_save_config names, or null if it names none. They wait for
// no connection, and throw ConfigError for a wrong Kafka property.
std::unique_ptr<DeltaWriter> make_delta_writer(const Settings& settings);
std::unique_ptr<DeltaReader> make_delta_reader(const Settings& settings);

// Whether both name the same channel, or none.
bool same_channel(const Settings& left, const Settings& right);

}  // namespace freshet
