#pragma once

#include <memory>

#include "engine/config/settings.h"
#include "freshet/sink.h"

namespace freshet {

// The sink for rejected records that the config asks for, or null.
std::shared_ptr<Sink> make_rejected_output(const Settings& settings, const Logger& log);

class DeltaOutput;
// Where the config wants deltas published for followers, or null.
std::shared_ptr<DeltaOutput> make_delta_output(const Settings& settings, const Logger& log);

}  // namespace freshet
