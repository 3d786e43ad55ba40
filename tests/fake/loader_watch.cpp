#include "loader_watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <utility>

extern "C" int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* state) {
  static const auto real = reinterpret_cast<decltype(&dl_iterate_phdr)>(dlsym(RTLD_NEXT, "dl_iterate_phdr"));
  ++threads_in_loader;
  ++own_loader_calls;
  if (const unsigned time = linger_in_loader_us) usleep(time);
  struct Pass {
    int (*visit)(dl_phdr_info*, size_t, void*);
    void* state;
    bool scans = false;
  } pass{visit, state};
  const auto watch = [](dl_phdr_info* module, size_t size, void* own) {
    auto& watched = *static_cast<Pass*>(own);
    const int answer = watched.visit(module, size, watched.state);
    if (answer == 0 && !std::exchange(watched.scans, true)) {
      ++threads_in_scan;
      if (const unsigned time = linger_in_scan_us) usleep(time);
    }
    return answer;
  };
  const int result = real(watch, &pass);
  if (pass.scans) --threads_in_scan;
  --threads_in_loader;
  return result;
}
