#pragma once

#include <unistd.h>

#include <fstream>

namespace freshet {

inline double resident_bytes() {
  double mapped = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace freshet
