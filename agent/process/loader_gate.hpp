// The linker's --wrap sends each of the agent's calls of dl_iterate_phdr through here. That includes the unwinder's,
// which makes them for every stack and exception when it is built for glibc before 2.35.
#pragma once
#include <link.h>

#include <cstddef>
#include <span>

namespace memtoll::agent {

using VisitModule = int (*)(dl_phdr_info*, std::size_t, void*);

// dl_iterate_phdr for a thread that nothing waits for without a bound: it lets a fork finish, however long that takes.
int ask_loader_after_forks(VisitModule visit, void* state);

// While it lives, the calls of this thread get `modules`, in any order, and take no lock.
class LoaderStandIn {
 public:
  explicit LoaderStandIn(std::span<const dl_phdr_info> modules);
  LoaderStandIn(const LoaderStandIn&) = delete;
  LoaderStandIn& operator=(const LoaderStandIn&) = delete;
  ~LoaderStandIn();

  int iterate(VisitModule visit, void* state);

 private:
  std::span<const dl_phdr_info> modules_;
  std::size_t last_found_ = 0;
  LoaderStandIn* outer_;
};

}  // namespace memtoll::agent
