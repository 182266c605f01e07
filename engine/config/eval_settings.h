#pragma once

namespace freshet {

struct EvalSettings {};

}  // namespace freshet
