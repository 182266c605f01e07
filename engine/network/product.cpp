#include "engine/network/product.h"

#include <hwy/targets.h>

namespace freshet {

void multiply(const Product& product) {
#ifdef __x86_64__
  static const auto targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return multiply_avx512(product);
  if ((targets & HWY_AVX2) != 0) return multiply_avx2(product);
#endif
  multiply_portable(product);
}

}  // namespace freshet
