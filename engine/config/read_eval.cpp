#include "engine/config/sections.h"

namespace freshet {

void read_eval(const ConfigDocument& /*document*/, Settings& /*settings*/) {}

}  // namespace freshet
