// Copies of the names that CUPTI's records point to. Its own go when a client finalizes it, however late the writer is.
#pragma once
#include <cstddef>
#include <functional>
#include <mutex>
#include <set>
#include <string>

namespace memtoll::agent {

class KeptNames {
 public:
  // Equal names get one address, which lasts as long as this. Past the bound, a new name is returned as it came.
  const char* keep(const char* name);

 private:
  std::mutex mutex_;
  std::set<std::string, std::less<>> names_;
  std::size_t bytes_ = 0;
};

}  // namespace memtoll::agent
