#pragma once

#include <sys/types.h>

#include <string_view>

// The calls by which a save changes the disk, with POSIX's results and errno. Nothing else may be
// defined beside them: tests link definitions of their own, which fail and lose power.
namespace freshet::system_calls {

int open(const char* path, int flags);
ssize_t write(int descriptor, std::string_view bytes);
int fsync(int descriptor);
int rename(const char* from, const char* to);
int unlink(const char* path);

}  // namespace freshet::system_calls
