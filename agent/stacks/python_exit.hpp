// When a Python interpreter shuts down, it frees the frames of its daemon threads. This file makes the shutdown wait
// for threads that are reading their frames.
#pragma once

namespace memtoll::stacks {

// A thread may read its Python frames only while it holds a guard that converts to true.
class PythonReadGuard {
 public:
  PythonReadGuard();
  PythonReadGuard(const PythonReadGuard&) = delete;
  PythonReadGuard& operator=(const PythonReadGuard&) = delete;
  ~PythonReadGuard();

  explicit operator bool() const { return valid_; }

 private:
  bool valid_ = false;
};

// Looks up the interpreter's functions. That takes the loader's lock, so call it at start-up.
void prepare_for_python_exit();

// Call this on a thread that has Python frames. The first call from a thread other than the main one adds a handler to
// the `atexit` module, if the program has imported it. This function does not take the GIL or run Python code.
void watch_python_exit();

}  // namespace memtoll::stacks
