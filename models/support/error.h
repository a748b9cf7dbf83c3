#pragma once

#include <stdexcept>

namespace lvzoo {

// Bad usage or bad input, which the user can mend. The program prints the message and exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lvzoo
