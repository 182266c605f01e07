#pragma once

// The formats behind make_format().

#include <memory>

#include "engine/formats/format.h"

namespace freshet {

using MakeFormat = std::unique_ptr<Format>(const DataSettings&, Purpose);
MakeFormat make_csv_format;
MakeFormat make_json_format;
MakeFormat make_tf_example_format;
MakeFormat make_libsvm_format;
MakeFormat make_vw_format;

}  // namespace freshet
