// Declarations shared by the fake driver, the fake CUPTI and the script interpreter.
#pragma once
#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace fake {

// One line of a script: a verb, options such as bytes=4096, and after " : " more commands, divided by " ; ".
struct Command {
  explicit Command(const std::string& line);
  std::uint64_t number(const std::string& key, std::uint64_t otherwise = 0) const;
  std::string text(const std::string& key, const std::string& otherwise = {}) const;

  std::string verb;
  std::string subject;  // The word on the line that is not a key=value option.
  std::map<std::string, std::string> options;
  std::string body;
};

using Verbs = std::map<std::string_view, void (*)(const Command&)>;
const Verbs& gpu_verbs();
const Verbs& process_verbs();
const Verbs& control_verbs();
const Verbs& host_verbs();
void run(const std::string& commands);
[[noreturn]] void fail(const std::string& why);

// The functions through which the fake driver notifies the fake CUPTI, once that has a subscriber.
struct CuptiHooks {
  void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  // A record that is not `complete` holds back its buffer, as that of a running kernel does.
  void (*record)(const CUpti_Activity& record, bool complete);
  void (*shut_down)();
};

struct Driver {
  std::atomic<const CuptiHooks*> cupti_hooks{nullptr};
  std::atomic<bool> started{false};
  std::atomic<std::uint32_t> cupti_version{130001};
  std::atomic<std::uint32_t> correlation{0};
  std::atomic<std::size_t> dropped_records{0};
  std::atomic<int> gpus{1};
  std::atomic<bool> coherent{false};
  std::atomic<bool> counts_faults{true};
  std::atomic<bool> excuses_leaks{true};
  std::atomic<bool> records_calls{false};  // A client has asked for activity records of calls.
  std::atomic<bool> whole_graphs{false};
  std::atomic<bool> launched_graph{false};
  std::atomic<bool> graphs_stay_traced{false};  // Kernels of graphs are reported even while kernel records are off.
  std::atomic<bool> fragile{false};             // Records that are enabled during a launch or a copy end the process.
  std::atomic<int> threads_giving_work{0};
  std::atomic<bool> system_thread_ids{false};
  std::atomic<std::int64_t> held_clock{0};          // If not 0, CLOCK_MONOTONIC is frozen at this value.
  std::atomic<std::int64_t> flushed_at{0};          // The value of `held_clock` at the last flush.
  std::atomic<std::uint64_t (*)()> clock{nullptr};  // The timestamp callback that a client has registered.
};
Driver& driver();

// Acts like cuInit: the first call loads the library named by CUDA_INJECTION64_PATH.
void start_driver();
void announce_gpus();
void emit(const void* record, bool complete = true);
std::uint64_t now();

// `refuse` sets the error that a function returns the next `times` times, and `answer` fetches it. `what` is the
// function's name, optionally followed by a colon and the number of a kind. kHang makes the function block instead.
inline constexpr int kHang = -1;
void refuse(const std::string& what, int result, std::uint64_t times);
CUptiResult answer(const std::string& what);

struct CallbackName {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  const char* name;
};
inline constexpr CallbackName kCallbackNames[] = {
#include "callback_ids.inc"
};

// The values that go into whichever fields a function's parameter struct has.
struct Values {
  std::uint64_t dst = 0;
  std::uint64_t src = 0;
  std::uint64_t address = 0;  // Given to the function, or returned by it.
  std::uint64_t bytes = 0;
  std::uint64_t rows = 1;  // A 2D or 3D copy has this many rows of bytes / rows, and a batch this many pieces.
  std::uint64_t stream = 0;
  std::uint64_t event = 0;
  int kind = 0;  // A cudaMemcpyKind.
  int device = 0;
  int advice = 0;
  unsigned flags = 0;
};
using WithParameters = void (*)(const Values& values, const std::function<void(const void*)>& use);
// Null for a function whose parameters the agent has no use for.
WithParameters parameters_of(std::string_view name);

inline constexpr std::uint32_t kNullStream = 7;
inline constexpr std::uint32_t kPerThreadStream = 13;

}  // namespace fake

// For test programs in other languages.
extern "C" void fake_cuda_run(const char* commands);
