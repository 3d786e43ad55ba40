#include "host/python_threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "process/thread.hpp"
#include "stacks/global_symbol.hpp"
#include "stacks/python_exit.hpp"

namespace memtoll::host {
namespace {

using stacks::PythonFrame;
using stacks::PythonLayout;

constexpr int kMaxThreads = 1024;
constexpr int kTries = 3;
constexpr std::size_t kMaxSources = 8192;  // About 3 MiB.
constexpr std::ptrdiff_t kPthreadBytes = 1024;

// How many outer frames stayed between two walks. The innermost of them may have moved on to another instruction.
std::size_t lasting_frames(const std::vector<PythonFrame>& before, const std::vector<PythonFrame>& after) {
  const auto [one, other] = std::ranges::mismatch(before, after);
  const bool moved_on =
      one != before.end() && other != after.end() && one->address == other->address && one->code == other->code;
  return one - before.begin() + (moved_on ? 1 : 0);
}

}  // namespace

// These two functions only return a member of a static struct, so any thread may call them at any time.
PythonThreads::PythonThreads(const stacks::Python& python) : python_(python) {
  if (!python.is_readable()) return;
  readable_ = stacks::find_global(main_interpreter_, "PyInterpreterState_Main") &&
              (!layout_.publishes_offsets() || stacks::find_global(runtime_, "_PyRuntime"));
  if (layout_.thread_status == PythonLayout::kAbsent) stacks::find_global(gil_holder_, "_PyThreadState_UncheckedGet");
  dlerror();
}

// Before 3.11 a thread's state holds only its pthread_t. The C library keeps the Linux id behind that pointer, at an
// offset that this thread's own id reveals.
std::string PythonThreads::prepare() {
  if (!python_.is_readable()) return {};  // The source of stacks says why, if there is an interpreter.
  if (!std::exchange(readable_, false)) return "Python stacks are missing: this interpreter does not list its threads.";
  while (id_offset_ < kPthreadBytes && objects_.read<std::uint32_t>(pthread_self(), id_offset_) != agent::thread_id())
    id_offset_ += sizeof(std::uint32_t);
  if (memory_.error() != 0) {
    return "Python stacks are missing: process_vm_readv failed: " + std::generic_category().message(memory_.error()) +
           ".";
  }
  if (id_offset_ == kPthreadBytes) return "Python stacks are missing: this C library does not show its threads' ids.";
  const auto offset = [&](int listed) -> std::ptrdiff_t {
    return runtime_ != nullptr ? objects_.read<std::int32_t>(reinterpret_cast<Address>(runtime_), listed) : listed;
  };
  threads_offset_ = offset(layout_.interpreter_threads);
  collecting_offset_ = offset(layout_.interpreter_gc) + offset(layout_.gc_collecting);
  readable_ = true;
  return {};
}

// The newest state comes first. Before 3.12 it names its parent until its own thread runs, so older states win.
std::map<std::uint32_t, PythonThread> PythonThreads::list() {
  std::map<std::uint32_t, PythonThread> threads;
  const stacks::PythonReadGuard guard;
  const Address owner = guard ? interpreter() : 0;
  if (owner == 0) return threads;
  memory_.refresh();
  auto state = objects_.read<Address>(owner, threads_offset_);
  for (int count = 0; state != 0 && count < kMaxThreads; ++count) {
    const auto next = objects_.read<Address>(state, PythonLayout::thread_next);
    const auto pthread = objects_.read<Address>(state, layout_.thread_pthread);
    if (const auto id = objects_.read<std::int32_t>(pthread, id_offset_); id > 0) threads[id] = {state, pthread};
    if (memory_.error() != 0) memory_.refresh();
    state = next;
  }
  return threads;
}

// A state that names another thread has been freed, and its thread has no frames.
bool PythonThreads::walk(const PythonThread& thread, Walk& frames) {
  frames.clear();
  memory_.refresh();
  if (objects_.read<Address>(thread.state, layout_.thread_pthread) != thread.pthread) return true;
  objects_.walk(thread.state, [&](const PythonFrame& frame) { frames.push_back(frame); });
  std::ranges::reverse(frames);
  return memory_.error() == 0;
}

// The names are read between two walks, and only frames that both walks saw are kept: those kept their code objects
// alive meanwhile. Dropping the whole sample instead would hide any loop that calls short functions.
bool PythonThreads::read_stack(const PythonThread& thread, SampledStack& stack) {
  const stacks::PythonReadGuard guard;
  if (thread.state == 0 || !guard || interpreter() == 0) {
    stack.clear();
    return true;
  }
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (!walk(thread, first_)) continue;
    // The innermost frame is always read anew, in case other code has taken the same addresses.
    std::size_t known = std::ranges::mismatch(first_, stack, {}, {}, &SampledFrame::place).in1 - first_.begin();
    if (known == first_.size() && known != 0) --known;
    stack.resize(known);
    for (std::size_t at = known; at < first_.size(); ++at) stack.push_back({first_[at], source_of(first_[at])});
    const bool read = memory_.error() == 0 && walk(thread, second_);
    stack.resize(read ? lasting_frames(first_, second_) : known);
    if (read && (!stack.empty() || (first_.empty() && second_.empty()))) return true;
  }
  return false;
}

std::shared_ptr<const SourceLine> PythonThreads::source_of(const PythonFrame& frame) {
  if (!objects_.has_code(frame) || !objects_.has_started(frame)) return nullptr;
  const std::uint64_t key = objects_.hash(frame);
  if (const auto known = sources_.find(key); known != sources_.end()) return known->second;
  stacks::PythonLine line = objects_.describe(frame);
  if (memory_.error() != 0) return nullptr;
  if (sources_.size() == kMaxSources) sources_.clear();
  const std::uint64_t hash = line.hash();
  return sources_[key] = std::make_shared<const SourceLine>(SourceLine{std::move(line), hash});
}

// The interpreter has one flag for all threads. The thread that collects is the one that holds the GIL.
bool PythonThreads::collects_garbage(const PythonThread& thread) {
  const stacks::PythonReadGuard guard;
  const Address owner = guard && thread.state != 0 ? interpreter() : 0;
  if (owner == 0) return false;
  memory_.refresh();
  if (objects_.read<int>(owner, collecting_offset_) == 0) return false;
  if (layout_.thread_status == PythonLayout::kAbsent) return gil_holder_ != nullptr && gil_holder_() == thread.state;
  return (objects_.read<unsigned>(thread.state, layout_.thread_status) & PythonLayout::status_active) != 0;
}

}  // namespace memtoll::host
