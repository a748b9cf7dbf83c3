#pragma once

namespace lvzoo {

// What an example is: a vector of 0s and 1s, or a sentence.
enum class Modality { Bits, Text };

}  // namespace lvzoo
