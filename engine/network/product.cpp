#include "engine/network/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/network/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace freshet::HWY_NAMESPACE {
namespace {

void multiply_widest(const Product& product) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  multiply_avx512(product);
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  multiply_avx2(product);
#else
  multiply_portable(product);
#endif
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(multiply_widest);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_widest)(product); }

}  // namespace freshet
#endif
