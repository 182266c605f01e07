#pragma once

#include <string_view>

namespace freshet::http {

// The files of page/, which the build puts in.
extern const std::string_view kPageMarkup;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace freshet::http
