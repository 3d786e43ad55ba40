/* Starts and stops memtoll's recording from inside a program. It is plain C for Linux, and there is nothing to link.
 * Without the agent, each function does nothing and returns 0. docs/reference/recording-control.md has the details. */
#ifndef MEMTOLL_CONTROL_H
#define MEMTOLL_CONTROL_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Weak, so that no -ldl is needed before glibc 2.34. A program that uses CUDA has libdl anyway. */
static __typeof__(dlopen) memtoll_dlopen_ __attribute__((weakref("dlopen")));
static __typeof__(dlsym) memtoll_dlsym_ __attribute__((weakref("dlsym")));

/* Before CUDA starts, it loads the agent itself. It never loads another tool's library. */
static __inline__ int memtoll_call_(const char* name) {
  const int saved_errno = errno;
  const char* path = getenv("CUDA_INJECTION64_PATH");
  int (*function)(void) = NULL;
  if (path != NULL && getauxval(AT_SECURE) == 0 && memtoll_dlopen_ != NULL && memtoll_dlsym_ != NULL) {
    const char* slash = strrchr(path, '/');
    const int is_agent = strncmp(slash != NULL ? slash + 1 : path, "libmemtoll", strlen("libmemtoll")) == 0;
    void* library = memtoll_dlopen_(path, RTLD_LAZY | (is_agent != 0 ? 0 : RTLD_NOLOAD));
    void* address = library != NULL ? memtoll_dlsym_(library, name) : NULL;
    memcpy(&function, &address, sizeof function);
  }
  errno = saved_errno;
  return function != NULL ? function() : 0;
}

/* Returns 1 once this process is recorded. Before CUDA has started, 1 means that it will be. */
static __inline__ int memtoll_start(void) { return memtoll_call_("memtoll_start"); }

/* Returns 1 once recording is paused and CUPTI is free for another profiler. */
static __inline__ int memtoll_stop(void) { return memtoll_call_("memtoll_stop"); }

/* Returns 1 while this process is recorded, or will be as soon as CUDA starts. */
static __inline__ int memtoll_is_recording(void) { return memtoll_call_("memtoll_is_recording"); }
/* NOLINTEND(modernize-*) */

#endif
