// libFuzzer's entry points. FRESHET_FUZZ names the target, and its seeds are written to the corpus
// directory, which is the last argument.

#include <cstdint>
#include <fstream>

#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

namespace {

const std::string& target() {
  static const std::string name = freshet::testing::environment("FRESHET_FUZZ");
  return name;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  int number = 0;
  for (const std::string& seed : freshet::testing::fuzz_seeds(target())) {
    const std::filesystem::path corpus = (*argv)[*argc - 1];
    std::ofstream(corpus / ("seed-" + std::to_string(++number)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  freshet::testing::fuzz_one(target(), {reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
