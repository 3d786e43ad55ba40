// Counts the threads that are asking the loader about code. An unwinder for glibc before 2.35 holds a lock meanwhile,
// which a child forked at that moment never gets back.
#pragma once
#include <atomic>

inline std::atomic<bool> linger_in_loader = false;
inline std::atomic<int> threads_in_loader = 0;
