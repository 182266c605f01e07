#pragma once

#include <memory>

#include "engine/formats/format.h"

namespace freshet {

std::unique_ptr<Format> make_csv_format(const DataSettings& data, Purpose purpose);

}  // namespace freshet
