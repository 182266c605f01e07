#pragma once

#include "engine/pipeline/progress.h"
#include "freshet/metrics.h"
#include "job/live_model.h"

namespace freshet {

// Sets all but the figures of one run.
void report_totals(const Progress& progress, LiveModel& live, Metrics& metrics);

}  // namespace freshet
