#include "stacks/python.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "stacks/global_symbol.hpp"
#include "stacks/hash_table.hpp"
#include "stacks/python_exit.hpp"

namespace memtoll::stacks {
namespace {

using Layout = PythonLayout;

struct InPlace {
  static void copy(void* to, Address from, std::size_t bytes) {
    std::memcpy(to, reinterpret_cast<const void*>(from), bytes);
  }
};
constexpr InPlace kInPlace;

// `version` is text such as "3.12.3" or "3.14.0b1". Alphas and betas are rejected, because struct layouts can change
// until the first release candidate.
const Layout* layout_for(const std::string& version) {
  if (!version.starts_with("3.") || version.find_first_of("ab") != std::string::npos) return nullptr;
  const auto found = std::ranges::find(kPythonLayouts, std::strtol(version.c_str() + 2, nullptr, 10), &Layout::minor);
  return found == kPythonLayouts.end() ? nullptr : &*found;
}

}  // namespace

Python::Python() {
  const char* (*describe_version)() = nullptr;
  if (!find_global(describe_version, "Py_GetVersion")) {
    dlerror();  // Clear the error, so that the program's own dlerror() does not report it.
    return;
  }
  const std::string_view description = describe_version();
  const std::string version(description.substr(0, description.find(' ')));
  const Layout* const layout = layout_for(version);
  if (layout == nullptr) {
    unreadable_reason_ = "Python frames are read from CPython 3.9 to 3.15, and this is " + version + ".";
    return;
  }
  // Builds that are free-threaded or trace references have longer object headers, and so fail the check of the size.
  readable_ = find_global(code_type_, "PyCode_Type") && find_global(is_initialized_, "Py_IsInitialized") &&
              find_global(thread_state_, "PyGILState_GetThisThreadState") &&
              objects(kInPlace).read<std::ptrdiff_t>(reinterpret_cast<Address>(code_type_), Layout::type_basic_size) ==
                  layout->code_size;
  if (readable_) {
    layout_ = *layout;
    prepare_for_python_exit();
    eval_function_ = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault"));
  } else {
    unreadable_reason_ =
        "Python frames cannot be read from this build of " + version + ": it is free-threaded or modified.";
  }
  dlerror();
}

template <class Visit>
void Python::walk(Visit visit) const {
  if (!is_running()) return;
  const Address thread = thread_state_();
  if (thread == 0) return;
  watch_python_exit();
  const auto own = objects(kInPlace);
  own.walk(thread, [&](const PythonFrame& frame) {
    if (own.has_code(frame)) visit(Frame{own.hash(frame), frame});
  });
}

std::uint64_t Python::hash() const {
  std::uint64_t all = 0;
  walk([&](const Frame& frame) { all = mix(all, frame.hash); });
  return all;
}

std::vector<Python::Frame> Python::frames() const {
  std::vector<Frame> found;
  walk([&](const Frame& frame) {
    if (objects(kInPlace).has_started(frame.place)) found.push_back(frame);
  });
  return found;
}

PythonLine Python::describe(const Frame& frame) const { return objects(kInPlace).describe(frame.place); }

}  // namespace memtoll::stacks
