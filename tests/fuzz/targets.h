#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace freshet::testing {

inline constexpr std::array<std::string_view, 6> kFuzzTargets{"CSV",    "JSON", "TF_EXAMPLE",
                                                              "LIBSVM", "VW",   "expression"};

// Sound inputs to start from.
std::vector<std::string> fuzz_seeds(std::string_view target);

// Gives any bytes to a decoder, as one record and as a file, under a config with every feature
// type; or gives them to the expression parser. Returns whether they were accepted, and throws
// std::logic_error if what came out breaks a promise.
bool fuzz_one(std::string_view target, std::string_view bytes);

}  // namespace freshet::testing
