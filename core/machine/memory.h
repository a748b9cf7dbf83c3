#pragma once

#include <string>

namespace lvzoo {

// Bytes that this process may hope to use: the machine's memory, or its address-space limit if that is lower.
double memory_limit();

// Throws an InputError, before anything is allocated, if `what` needs more than that.
void require_memory(double bytes, const std::string& what);

}  // namespace lvzoo
