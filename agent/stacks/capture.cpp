#include <pthread.h>
#include <unistd.h>

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "process/clock.hpp"
#include "process/dl_iterate_wrapper.hpp"
#include "process/system_call_guard.hpp"
#include "stacks/budget.hpp"
#include "stacks/native_cache.hpp"
#include "stacks/per_thread.hpp"
#include "stacks/process.hpp"
#include "stacks/python_exit.hpp"
#include "stacks/stacks.hpp"

namespace memtoll::stacks {
namespace {

constexpr std::size_t kMaxKnown = std::size_t{1} << 16;  // The limit for each of a thread's tables: 2 MiB.
constexpr Ns kLoaderTimeout = kSecond;

// The stacks that one thread has already seen. Only a new stack takes a lock or allocates memory.
class ThreadCache {
 public:
  std::uint32_t stack_at(std::uintptr_t anchor, Ns call_duration) {
    if (clearings_ != process_.clearings) forget();
    if (epoch_ != process_.modules.epoch()) {
      epoch_ = process_.modules.epoch();
      native_.clear();
    }
    const NativeCache::Lookup native = native_.find(anchor);
    std::optional<PythonReadGuard> python_guard;
    const std::uint64_t python = process_.python.is_readable() && python_guard.emplace() ? process_.python.hash() : 0;
    const std::uint32_t known = native.id != 0 ? stacks_.find(mix(python, native.id)) : 0;
    return known != 0 ? known : add_within_budget(anchor, native, python, call_duration);
  }

 private:
  [[gnu::noinline]] void forget() {
    const std::uint32_t clearings = process_.clearings;
    native_.clear();
    python_frames_ = python_chains_ = stacks_ = {};
    budget_ = {};
    clearings_ = clearings;
  }

  [[gnu::noinline]] std::uint32_t add_within_budget(std::uintptr_t anchor, const NativeCache::Lookup& native,
                                                    std::uint64_t python, Ns call_duration) {
    const Ns start = agent::read_clock(CLOCK_MONOTONIC);
    if (!budget_.allows(start, call_duration) || getpid() != process_.owner) return 0;
    const agent::SystemCallGuard guard;
    const std::shared_lock adding(process_.adding);
    if (clearings_ != process_.clearings) return 0;
    const std::uint32_t native_chain = native.id != 0 ? native.id : add_native_chain(anchor, native);
    const std::uint32_t id = process_.catalog.stack(native_chain, python_chain(python));
    remember(stacks_, mix(python, native_chain), id);
    budget_.charge(agent::read_clock(CLOCK_MONOTONIC) - start);
    return id;
  }

  std::uint32_t add_native_chain(std::uintptr_t anchor, const NativeCache::Lookup& miss) {
    if (!process_.modules.refresh(kLoaderTimeout)) return 0;
    const std::shared_ptr<ModuleMap> modules = process_.modules.latest();
    const agent::ScopedModuleList module_list(modules->headers());
    const Unwound stack = unwind(anchor, native_.reach(anchor), process_.python.eval_function(),
                                 process_.julia.is_present() ? modules.get() : nullptr);
    const std::uint32_t chain = process_.catalog.native_chain(*modules, stack.pcs);
    if (native_.full()) {
      native_.clear();
    } else if (chain != 0) {
      native_.add(anchor, miss, stack.slots, chain);
    }
    return chain;
  }

  std::uint32_t python_chain(std::uint64_t hash) {
    if (const std::uint32_t known = python_chains_.find(hash)) return known;
    if (hash == 0) return process_.catalog.chain({});
    std::vector<std::uint32_t> ids;
    for (const Python::Frame& frame : process_.python.frames()) {
      std::uint32_t id = python_frames_.find(frame.hash);
      if (id == 0)
        id = remember(python_frames_, frame.hash, process_.catalog.python_frame(process_.python.describe(frame)));
      ids.push_back(id);
    }
    return remember(python_chains_, hash, process_.catalog.chain(ids));
  }

  static std::uint32_t remember(HashTable& table, std::uint64_t hash, std::uint32_t id) {
    if (table.size() == kMaxKnown) table = {};
    if (id != 0) table.set(hash, id);
    return id;
  }

  Process& process_ = process();
  std::uint64_t epoch_ = process_.modules.epoch();
  std::uint32_t clearings_ = process_.clearings;
  Budget budget_;
  NativeCache native_;
  HashTable python_frames_;
  HashTable python_chains_;
  HashTable stacks_;
};

std::atomic<Process*> shared = nullptr;

// Always inlined, so that no tail call can pop the frame whose address is `anchor`.
[[gnu::always_inline]] inline std::uint32_t stack_at(void* anchor, Ns call_duration) noexcept {
  try {
    return PerThread<ThreadCache>::get().stack_at(reinterpret_cast<std::uintptr_t>(anchor), call_duration);
  } catch (const std::exception&) {
    return 0;  // Out of memory.
  }
}

}  // namespace

// If the process forks during the initialization, pthread_once starts again in the child. The guard of a local static
// would stay locked.
Process& process() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { shared = new Process; });
  return *shared;
}

void start() { process(); }

void start_afresh() {
  const std::lock_guard lock(process().adding);
  ++process().clearings;
  process().catalog.clear();
}

[[gnu::noinline]] std::uint32_t capture(Ns call_duration) noexcept {
  const std::uint32_t id = stack_at(__builtin_frame_address(0), call_duration);
  if (id == 0 && shared != nullptr) shared.load()->calls_without_stack.fetch_add(1, std::memory_order_relaxed);
  return id;
}

[[gnu::noinline]] std::uint32_t try_to_capture() noexcept { return stack_at(__builtin_frame_address(0), 0); }

}  // namespace memtoll::stacks
