#include "sinks/bundle/system_calls.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

namespace freshet::system_calls {

int open(const char* path, int flags) { return ::open(path, flags, 0666); }

ssize_t write(int descriptor, std::string_view bytes) {
  return ::write(descriptor, bytes.data(), bytes.size());
}

int fsync(int descriptor) { return ::fsync(descriptor); }
int rename(const char* from, const char* to) { return std::rename(from, to); }
int unlink(const char* path) { return ::unlink(path); }

}  // namespace freshet::system_calls
