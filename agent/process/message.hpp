// Tells the user of a problem, on the program's standard error.
#pragma once
#include <string>

namespace memtoll::agent {

// Remembers which file standard error is. Nothing is printed once descriptor 2 refers to a different file, because the
// program may have closed standard error and reused the number for one of its data files.
void remember_standard_error();

// Prints "memtoll: ", `what`, this process's id, and `rest`. If nobody reads standard error, it gives up quietly.
void tell_user(const std::string& what, const std::string& rest);

}  // namespace memtoll::agent
