#include "stacks/python_exit.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "process/clock.hpp"
#include "process/thread.hpp"
#include "stacks/global_symbol.hpp"

namespace memtoll::stacks {
namespace {

constexpr Ns kTimeout = 2 * kSecond;
constexpr useconds_t kPollInterval = 100;
constexpr int kNoArguments = 4;  // METH_NOARGS

struct Object;

// This mirrors PyMethodDef, which is part of Python's stable ABI, as are all the functions below.
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags;
  const char* doc;
};

struct Api {
  int (*add_pending_call)(int (*function)(void*), void* argument);
  Object* (*modules)();
  Object* (*item)(Object* dictionary, const char* key);
  Object* (*new_function)(Method* method, Object* self, Object* module, Object* type);
  Object* (*call_method)(Object* object, const char* name, const char* format, ...);
  Object* (*build_value)(const char* format, ...);
  void (*release)(Object* object);
  void (*clear_error)();
};

constinit Api api{};
// Holds the process id until the exit handler has been requested, and 0 afterwards.
constinit std::atomic<pid_t> unwatched_process = 0;
constinit pid_t reading_process = 0;
constinit std::atomic<int> readers = 0;
constinit std::atomic<std::uint32_t> closing_thread = 0;

Object* wait_for_readers(Object* /*self*/, Object* /*arguments*/) {
  closing_thread = agent::thread_id();
  const Ns deadline = agent::read_clock(CLOCK_MONOTONIC) + kTimeout;
  // A forked child inherits the count, but not the threads.
  while (readers != 0 && getpid() == reading_process && agent::read_clock(CLOCK_MONOTONIC) < deadline)
    usleep(kPollInterval);
  return api.build_value("");
}

// Python runs this pending call on the main thread with the GIL held, between two bytecode instructions, or at the
// latest just before the exit handlers.
int add_handler(void* /*argument*/) {
  static Method method{"memtoll_exit", wait_for_readers, kNoArguments, nullptr};
  Object* const module = api.item(api.modules(), "atexit");
  if (module == nullptr) return 0;
  Object* const function = api.new_function(&method, nullptr, nullptr, nullptr);
  Object* const result = function != nullptr ? api.call_method(module, "register", "O", function) : nullptr;
  if (result == nullptr) api.clear_error();
  api.release(result);
  api.release(function);
  return 0;
}

}  // namespace

PythonReadGuard::PythonReadGuard() {
  ++readers;
  const std::uint32_t closing = closing_thread;
  valid_ = closing == 0 || closing == agent::thread_id();
  if (!valid_) --readers;
}

PythonReadGuard::~PythonReadGuard() {
  if (valid_) --readers;
}

void prepare_for_python_exit() {
  const bool bound =
      find_global(api.add_pending_call, "Py_AddPendingCall") && find_global(api.modules, "PyImport_GetModuleDict") &&
      find_global(api.item, "PyDict_GetItemString") && find_global(api.new_function, "PyCMethod_New") &&
      find_global(api.call_method, "PyObject_CallMethod") && find_global(api.build_value, "Py_BuildValue") &&
      find_global(api.release, "Py_DecRef") && find_global(api.clear_error, "PyErr_Clear");
  reading_process = getpid();
  if (bound) unwatched_process = reading_process;
}

void watch_python_exit() {
  const pid_t process = unwatched_process.load(std::memory_order_relaxed);
  if (process == 0 || agent::thread_id() == static_cast<std::uint32_t>(process)) return;
  // The interpreter's queue can be full. A later call then tries again.
  if (unwatched_process.exchange(0) != 0 && api.add_pending_call(add_handler, nullptr) != 0) {
    unwatched_process = process;
  }
}

}  // namespace memtoll::stacks
