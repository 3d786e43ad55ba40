#include "cupti/client.hpp"

#include <array>
#include <cstdlib>
#include <utility>

#include "control/settings.hpp"
#include "host/call_marks.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"
#include "process/map_query.hpp"
#include "process/paging.hpp"

namespace memtoll::agent {
namespace {

constexpr auto kPerThreadBuffers = static_cast<CUpti_ActivityAttribute>(9);  // Older headers lack its name.
constexpr std::array kKinds{CUPTI_ACTIVITY_KIND_MEMCPY,  CUPTI_ACTIVITY_KIND_MEMCPY2,
                            CUPTI_ACTIVITY_KIND_MEMSET,  CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                            CUPTI_ACTIVITY_KIND_MEMORY2, CUPTI_ACTIVITY_KIND_DEVICE};
constexpr const char* kSubscriptionTaken = "another profiler kept CUPTI's one subscription while memtoll was paused";

}  // namespace

Client::Client(Cupti library, CUpti_SubscriberHandle subscriber, Hooks hooks, Metadata& metadata)
    : cupti(std::move(library)),
      apis(cupti),
      calls(cupti),
      um(cupti, metadata),
      hooks_(hooks),
      metadata_(metadata),
      subscriber_(subscriber) {}

void Client::listen_to_profiler_calls() {
  listens_ = true;
  apis.set_profiler_callbacks(cupti, subscriber_);
}

std::optional<Refusal> Client::subscribe() {
  if (is_subscribed()) return std::nullopt;
  const CUptiResult result = cupti.subscribe(&subscriber_, hooks_.on_callback, hooks_.context);
  if (result == CUPTI_SUCCESS) return std::nullopt;
  subscriber_ = nullptr;
  return Refusal{reason_for(result), cupti.path + " answered " + cupti.describe(result)};
}

std::optional<Refusal> Client::open(bool late, bool has_open_buffers) {
  if (late) subscribe();
  if (late) restore_clock();
  if (!is_subscribed() && cupti.set_thread_ids != nullptr) cupti.set_thread_ids(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (std::optional<Refusal> refusal = enable_records(!is_subscribed() && !has_open_buffers)) {
    listens_ = false;
    unsubscribe();
    return refusal;
  }
  // Whole-graph tracing is enabled only at start-up, and is never disabled. Changing it later makes CUPTI 12.8 to 13.1
  // crash in a graph launch.
  if (!late && settings().whole_graphs) cupti.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  is_subscribed() ? enable_callbacks() : enable_call_records();
  return std::nullopt;
}

// A stop must not wait for long. If a thread stays in its call, the records go off beside it.
void Client::close(bool taken_over) {
  constexpr int kTries = 2;
  host::CallMarks::set_traced(false);
  if (!is_subscribed() && !taken_over) TracedApis::disable_records(cupti);
  bool is_quiet = !is_subscribed();  // Without callbacks, the gate sees no thread.
  for (int tries = 0; !is_quiet && tries < kTries; ++tries) is_quiet = calls.gate().try_to_close();
  calls.set_counting(false);
  calls.set_window(false);
  if (!taken_over) disable_records(is_quiet);
  calls.gate().open();
  if (is_subscribed()) set_callbacks(false);
}

// The callbacks of launches stay on, because the gate must see every launch before the records go on.
std::optional<Ns> Client::try_to_set_window(bool open) {
  if (!calls.gate().try_to_close()) return std::nullopt;
  if (open) {
    for (const CUpti_ActivityKind kind : kKinds) cupti.enable(kind);
  } else {
    disable_records(true);
  }
  calls.set_window(open);
  host::CallMarks::set_traced(open);
  const Ns time = now();
  calls.gate().open();
  return time;
}

void Client::disable_records(bool is_quiet) const {
  for (const CUpti_ActivityKind kind : kKinds) cupti.disable(kind);
  if (!is_quiet) return;  // Records must not go on during a call, even for a moment.
  // CUPTI 13 keeps tracing the kernels of graphs that were created while tracing was on, unless kernel tracing is
  // disabled a second time.
  cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti.disable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void Client::unsubscribe() {
  if (is_subscribed() && !listens_) cupti.unsubscribe(std::exchange(subscriber_, nullptr));
}

void Client::enable_records_again() const {
  for (const CUpti_ActivityKind kind : kKinds) cupti.enable(kind);
  apis.enable_records(cupti);
}

bool Client::dump_devices() const {
  return cupti.enable_and_dump != nullptr && cupti.enable_and_dump(CUPTI_ACTIVITY_KIND_DEVICE) == CUPTI_SUCCESS;
}

// PyTorch's profiler leaves CUPTI using the CPU's cycle counter as its clock, and only a timestamp callback can change
// that back. The agent registers one only when it may be needed, because in CUPTI 12.6 to 13.0 such a callback can set
// the times of kernels to zero.
void Client::restore_clock() const {
  const Ns before = now();
  std::uint64_t time = 0;
  const bool same = cupti.timestamp(&time) == CUPTI_SUCCESS && static_cast<Ns>(time) >= before - kSecond &&
                    static_cast<Ns>(time) <= now() + kSecond;
  if ((same && is_subscribed()) || cupti.register_clock == nullptr) return;
  cupti.register_clock([] { return static_cast<std::uint64_t>(now()); });
}

std::optional<Refusal> Client::enable_records(bool closes_buffers) {
  // Per-thread buffers avoid a shared lock, but flushing them is unsafe in CUPTI up to the early releases of 12.6.
  std::uint8_t per_thread = cupti.version >= kCupti12_8 ? 1 : 0;
  std::size_t size = sizeof per_thread;
  cupti.set_attribute(kPerThreadBuffers, &size, &per_thread);

  CUptiResult result = cupti.register_buffers(hooks_.on_buffer_wanted, hooks_.on_buffer_filled);
  // Force out any buffer that another client still has open, or that buffer would receive the agent's first records.
  if (result == CUPTI_SUCCESS && closes_buffers) cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (result == CUPTI_SUCCESS) result = cupti.enable(CUPTI_ACTIVITY_KIND_MEMCPY);
  if (result != CUPTI_SUCCESS) return Refusal{reason_for(result), cupti.path + " answered " + cupti.describe(result)};

  std::string gaps;
  const auto enable_part = [&](CUpti_ActivityKind kind, const std::string& what) {
    if (const CUptiResult answer = cupti.enable(kind)) gaps += what + " are missing: " + cupti.describe(answer) + ". ";
  };
  enable_part(CUPTI_ACTIVITY_KIND_MEMCPY2, "Peer copies");
  enable_part(CUPTI_ACTIVITY_KIND_MEMSET, "Memsets");
  if (cupti.version >= kCupti14) gaps += "CUPTI " + std::to_string(cupti.version) + " is newer than this memtoll. ";
  metadata_.recorded(Source::copies, gaps.substr(0, gaps.size() - 1));
  note_answer(Source::kernels, cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  note_answer(Source::allocations, cupti.enable(CUPTI_ACTIVITY_KIND_MEMORY2));
  cupti.enable(CUPTI_ACTIVITY_KIND_DEVICE);
  return std::nullopt;
}

void Client::enable_callbacks() {
  const bool first = !had_callbacks_;
  const bool counts_faults = !first || probe_fault_counters();
  if (first && counts_faults) prepare_map_queries();
  calls.forget_open_calls();
  calls.set_window(true);
  host::CallMarks::set_traced(true);
  const CUptiResult answer = set_callbacks(true);
  if (answer != CUPTI_SUCCESS) host::CallMarks::set_traced(false);
  if (!first) return;
  had_callbacks_ = answer == CUPTI_SUCCESS;
  for (const Source source : {Source::api_calls, Source::stacks, Source::host_faults, Source::host_threads}) {
    answer == CUPTI_SUCCESS ? metadata_.recorded(source)
                            : metadata_.not_recorded(source, reason::no_subscription, cupti.describe(answer));
  }
  if (answer == CUPTI_SUCCESS && !counts_faults) {
    metadata_.not_recorded(Source::host_faults, reason::faults_not_counted, "getrusage did not count a page fault");
  }
}

CUptiResult Client::set_callbacks(bool on) {
  const auto set = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return cupti.enable_callback(on ? 1 : 0, subscriber_, domain, id);
  };
  set(kStateDomain, kFatalError);
  set(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  tells_of_driver_start_ = set(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) == CUPTI_SUCCESS;
  return apis.set_callbacks(cupti, subscriber_, on, calls.is_counting());
}

// Records calls from activity records, because the agent has no callbacks. If an earlier recording window had
// callbacks, its sources stay marked as recorded, and the later calls are reported as a loss.
void Client::enable_call_records() {
  had_call_records_ = true;
  const CUptiResult answer = apis.enable_records(cupti);
  if (had_callbacks_) {
    if (answer == CUPTI_SUCCESS) return;
    metadata_.loss(loss::no_subscription, std::nullopt);
    metadata_.recorded(Source::api_calls, std::string("Later calls are missing: ") + kSubscriptionTaken + ".");
    return;
  }
  for (const Source source : {Source::api_calls, Source::stacks, Source::host_faults, Source::host_threads}) {
    metadata_.not_recorded(source, reason::no_subscription, kSubscriptionTaken);
  }
  if (answer == CUPTI_SUCCESS) metadata_.recorded(Source::api_calls, "They have no arguments, and polls are left out.");
}

void Client::note_answer(Source source, CUptiResult answer) {
  answer == CUPTI_SUCCESS ? metadata_.recorded(source)
                          : metadata_.not_recorded(source, reason_for(answer), cupti.describe(answer));
}

}  // namespace memtoll::agent
