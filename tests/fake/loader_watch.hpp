// Counts the threads inside dl_iterate_phdr. They hold a lock, which a child forked at that moment never gets back.
#pragma once
#include <atomic>

inline std::atomic<unsigned> linger_in_loader_us = 0;
inline std::atomic<int> threads_in_loader = 0;
inline thread_local int own_loader_calls = 0;

// The same for threads whose callback has asked to continue past the first library.
inline std::atomic<unsigned> linger_in_scan_us = 0;
inline std::atomic<int> threads_in_scan = 0;
