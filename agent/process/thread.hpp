// The calling thread's identity.
#pragma once
#include <cstdint>

namespace memtoll::agent {

// Returns the cached Linux id of this thread. The id is correct in a forked child too.
std::uint32_t thread_id();

}  // namespace memtoll::agent
