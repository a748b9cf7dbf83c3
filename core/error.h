#pragma once

#include <stdexcept>

namespace lvzoo {

// Bad usage or bad input, which the user can mend. The program prints the message and exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A model, a strategy, a guide or an emission did not do what its base class asks. The message says what it broke.
class ContractError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// A loss, a weight or a score that is no longer a finite number. Training ends as failed, and keeps its best weights.
class Divergence : public std::domain_error {
 public:
  using std::domain_error::domain_error;
};

}  // namespace lvzoo
