#pragma once

#include <stdexcept>

#include "freshet/export.h"

namespace freshet {

// The one way in which Freshet reports a failure. The message names the cause. A bad record is
// not a failure: it is counted, never thrown.
class FRESHET_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A failure that only a change to the config or to the call can cure.
class FRESHET_API ConfigError : public Error {
 public:
  using Error::Error;
};

}  // namespace freshet
