// Preloaded into a program, it makes Highway choose AVX2 on a processor that has AVX-512.

#include <hwy/targets.h>

namespace {

[[gnu::constructor]] void disable_avx512() { hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL); }

}  // namespace
