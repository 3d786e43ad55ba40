#include "loader_watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

extern "C" int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* state) {
  static const auto real = reinterpret_cast<decltype(&dl_iterate_phdr)>(dlsym(RTLD_NEXT, "dl_iterate_phdr"));
  ++threads_in_loader;
  ++own_loader_calls;
  if (const unsigned time = linger_in_loader_us) usleep(time);
  const int result = real(visit, state);
  --threads_in_loader;
  return result;
}
