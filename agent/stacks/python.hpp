// Reads the calling thread's Python frames. It takes no GIL, makes no object and changes no reference count: only the
// thread itself changes its running frames, and they keep their code objects alive.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "stacks/python_objects.hpp"

namespace memtoll::stacks {

class Python {
 public:
  // Valid until the thread returns to the interpreter.
  struct Frame {
    std::uint64_t hash = 0;  // A hash of the frame's code object and current instruction.
    PythonFrame place;
  };

  // Looks for an interpreter in the process. If there is none that can be read, no thread has any frames.
  Python();

  bool is_readable() const { return readable_; }
  // Whether it is readable, has started, and has not begun to free itself.
  bool is_running() const { return readable_ && is_initialized_() != 0; }

  // If the process has an interpreter that cannot be read, this says why. Otherwise it is empty.
  const std::string& unreadable_reason() const { return unreadable_reason_; }

  // The address of the interpreter's evaluation loop, or 0. Native frames beyond it only repeat what the Python frames
  // show.
  std::uintptr_t eval_function() const { return eval_function_; }

  // Hold a PythonReadGuard while calling these three. `hash` covers all the thread's frames, and is 0 if there are
  // none.
  std::uint64_t hash() const;

  std::vector<Frame> frames() const;  // Innermost first.
  PythonLine describe(const Frame& frame) const;

  // For code that reads other threads' frames, through its own kind of memory.
  const PythonLayout& layout() const { return layout_; }
  template <class Memory>
  PythonObjects<Memory> objects(Memory& memory) const {
    return {layout_, reinterpret_cast<Address>(code_type_), memory};
  }

 private:
  template <class Visit>
  void walk(Visit visit) const;

  bool readable_ = false;
  PythonLayout layout_;
  std::string unreadable_reason_;
  std::uintptr_t eval_function_ = 0;
  const void* code_type_ = nullptr;
  int (*is_initialized_)() = nullptr;
  Address (*thread_state_)() = nullptr;
};

}  // namespace memtoll::stacks
