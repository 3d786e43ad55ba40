// Lists the threads of the main Python interpreter and reads their stacks while they run, without the GIL.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/memory_copy.hpp"
#include "stacks/python.hpp"

namespace memtoll::host {

using stacks::Address;

struct PythonThread {
  Address state = 0;  // Its PyThreadState, or 0 if it has none.
  Address pthread = 0;
};

struct SourceLine {
  stacks::PythonLine line;
  std::uint64_t hash = 0;  // The same for all instructions of the line.
};

struct SampledFrame {
  stacks::PythonFrame place;
  std::shared_ptr<const SourceLine> source;  // Null for a frame that tracebacks leave out.
};
using SampledStack = std::vector<SampledFrame>;  // Outermost first.

class PythonThreads {
 public:
  // Looks up the interpreter's functions. That takes the loader's lock, so construct it at start-up.
  explicit PythonThreads(const stacks::Python& python);

  // Call this once on the sampler's thread. If the process has Python stacks that cannot be read, it says why.
  std::string prepare();
  bool is_readable() const { return readable_; }

  // By the id that Linux gives a thread. Empty once the interpreter shuts down.
  std::map<std::uint32_t, PythonThread> list();

  // `stack` holds the thread's last sample, and is updated. Returns false if the stack changed too fast to be read.
  bool read_stack(const PythonThread& thread, SampledStack& stack);

  bool collects_garbage(const PythonThread& thread);

 private:
  using Walk = std::vector<stacks::PythonFrame>;

  bool walk(const PythonThread& thread, Walk& frames);
  std::shared_ptr<const SourceLine> source_of(const stacks::PythonFrame& frame);
  Address interpreter() const { return readable_ && python_.is_running() ? main_interpreter_() : 0; }

  const stacks::Python& python_;
  const stacks::PythonLayout& layout_ = python_.layout();
  MemoryCopy memory_;
  stacks::PythonObjects<MemoryCopy> objects_ = python_.objects(memory_);

  bool readable_ = false;
  Address (*main_interpreter_)() = nullptr;
  Address (*gil_holder_)() = nullptr;  // Only before 3.12.
  const void* runtime_ = nullptr;
  std::ptrdiff_t threads_offset_ = 0;  // These two are in the interpreter's state.
  std::ptrdiff_t collecting_offset_ = 0;
  std::ptrdiff_t id_offset_ = 0;  // In what a pthread_t points to.

  std::unordered_map<std::uint64_t, std::shared_ptr<const SourceLine>> sources_;  // By code object and instruction.
  Walk first_;
  Walk second_;
};

}  // namespace memtoll::host
