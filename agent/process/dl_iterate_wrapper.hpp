// A fork-safe wrapper for dl_iterate_phdr. The linker's --wrap option sends all of the agent's calls through it. That
// includes the calls of libgcc's unwinder, which makes them for every stack trace and exception if it was built for
// glibc before 2.35.
#pragma once
#include <link.h>

#include <cstddef>
#include <span>

namespace memtoll::agent {

using VisitModule = int (*)(dl_phdr_info*, std::size_t, void*);

// Like dl_iterate_phdr, but waits for a fork to finish however long that takes. Use it only on a thread that other
// threads wait for with a timeout.
int iterate_modules_after_forks(VisitModule visit, void* state);

// While this object exists, dl_iterate_phdr on this thread visits `modules`, in any order, and takes no lock.
class ScopedModuleList {
 public:
  explicit ScopedModuleList(std::span<const dl_phdr_info> modules);
  ScopedModuleList(const ScopedModuleList&) = delete;
  ScopedModuleList& operator=(const ScopedModuleList&) = delete;
  ~ScopedModuleList();

  int iterate(VisitModule visit, void* state);

 private:
  std::span<const dl_phdr_info> modules_;
  std::size_t last_found_ = 0;
  ScopedModuleList* outer_;
};

}  // namespace memtoll::agent
