#pragma once

// The parts of a warm start. A variable's slots are taken all together or not at all, since they
// only make sense together.

#include <cmath>

#include "engine/model/model.h"
#include "sinks/checkpoint/import_report.h"

namespace freshet {

class Checkpoint;

// Fills the empty tables of a model. `saved` are the source's settings, if Freshet wrote it.
// If the source is a delta, the rows come from `chain`.
void import_tables(const BundleReader& source, const Checkpoint* chain, const Settings* saved,
                   const Settings& settings, Model& model, ImportReport& report);

// Replaces what it can among the tensors of a new model.
void import_tensors(const BundleReader& source, const Settings& settings,
                    const TensorShapes& shapes, Tensors& tensors, ImportReport& report);

// The unshrunk weight from which SDCA derives this one.
inline double sdca_unshrunk(const SdcaSettings& sdca, float weight) {
  return weight == 0 ? 0 : weight + std::copysign(sdca.l1 / sdca.l2, weight);
}

}  // namespace freshet
