#include "loader_watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

namespace {

template <class... Arguments>
int watched(const char* name, Arguments... arguments) {
  static const auto real = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, name));
  ++threads_in_loader;
  if (linger_in_loader) usleep(200);
  const int result = real(arguments...);
  --threads_in_loader;
  return result;
}

}  // namespace

extern "C" int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* state) {
  return watched("dl_iterate_phdr", visit, state);
}

#if __GLIBC_PREREQ(2, 35)
extern "C" int _dl_find_object(void* address, dl_find_object* found) noexcept {
  return watched("_dl_find_object", address, found);
}
#endif
