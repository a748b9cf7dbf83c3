#pragma once

#include <string>

namespace lvzoo {

// A digest of the machine code and constants of this program, and of each loaded library that uses lvzoo. It changes
// when any of them is rebuilt from other sources, and stays the same when they are installed, moved or stripped.
const std::string& code_identity();

// A digest of the library's sources, with which that identity begins.
std::string source_digest();
// For the Python package, whose process holds any other code too. It then goes by its sources alone, and counts as the
// same code as any program that was built from them.
void identify_by_sources();

// A stored run names every build that trained it, the latest last, as in "a+b". It may name none.
bool last_trained_by_this_code(const std::string& stored);
bool began_in_unrecorded_build(const std::string& stored);
std::string with_this_code(const std::string& stored);

}  // namespace lvzoo
