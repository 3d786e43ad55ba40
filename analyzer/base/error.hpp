#pragma once
#include <stdexcept>

namespace memtoll {

// A failure that the user can act on. The program prints its one line and exits with status 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace memtoll
