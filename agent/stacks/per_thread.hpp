// Thread-local objects that are safe to use inside CUDA callbacks.
#pragma once
#include <pthread.h>

namespace memtoll::stacks {

// The calling thread's own T, created on first use and freed when the thread ends. A thread_local with a destructor
// would not work: registering the destructor takes the loader's lock, and the object is destroyed before static
// destructors make their last CUDA calls.
template <class T>
class PerThread {
 public:
  static T& get() { return own != nullptr ? *own : create(); }

 private:
  [[gnu::noinline]] static T& create() {
    pthread_once(&once, [] { has_key = pthread_key_create(&key, destroy) == 0; });
    own = new T;
    if (has_key) pthread_setspecific(key, own);
    return *own;
  }

  static void destroy(void* object) {
    own = nullptr;
    delete static_cast<T*>(object);
  }

  static inline thread_local T* own = nullptr;
  static inline pthread_once_t once = PTHREAD_ONCE_INIT;
  static inline pthread_key_t key{};
  static inline bool has_key = false;
};

}  // namespace memtoll::stacks
