#pragma once

namespace lvzoo {

const char* version();

}  // namespace lvzoo
