#pragma once
#include <stdexcept>

namespace memtoll::read {

// Why a file cannot be read, worded to follow its name. read_capture() turns it into a UserError.
class ReadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace memtoll::read
