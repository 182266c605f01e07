#pragma once

#include "freshet/error.h"

namespace freshet {

// A stored file is missing, cut short or not as it was written. Only this failure is a reason to
// try an older checkpoint: any other may pass, and the newest would have been given up for nothing.
class DamageError : public Error {
 public:
  using Error::Error;
};

}  // namespace freshet
