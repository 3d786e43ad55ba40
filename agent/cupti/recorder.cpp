#include "cupti/recorder.hpp"

#include <cerrno>
#include <exception>
#include <utility>

#include "cupti/decode.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"
#include "process/intervals.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kNotableDelay = 500 * kMillisecond;
constexpr std::uint64_t kLoansBetweenFlushes = 16;  // Under load, this bounds what CUPTI holds.
// During a pause, stop flushing this many flushes after the last buffer was lent. By then another client may have
// received the buffer.
constexpr int kFlushesAfterLoan = 10;

// Calls with no GPU record are normal in small numbers, and a buffer still with CUPTI can hold many records.
constexpr std::uint64_t kToleratedCalls = 16;
constexpr std::uint64_t kMostRecordsInBuffer = Buffers::kSize / sizeof(CUpti_ActivityMemset4);

struct StateData {
  CUptiResult result;
  const char* message;
};

Recorder* the_recorder = nullptr;  // CUPTI's buffer callbacks have no user-data argument.
constinit thread_local bool borrowed_here = false;

// The program must see neither an exception of ours nor a changed errno.
template <class Body>
void guarded(Body&& body) noexcept {
  const int saved = errno;
  try {
    body();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory has run out, so no note can be made.
  }
  errno = saved;
}

}  // namespace

void Recorder::attach(bool late) {
  the_recorder = this;
  Attachment attachment = agent::attach(candidates_, on_callback, this);
  const bool without_callbacks = late && attachment.refusal && attachment.refusal->reason == reason::cupti_in_use;
  if (!without_callbacks) refusal_ = attachment.refusal;
  if (refusal_) note_nothing_recorded(refusal_->reason, refusal_->detail);
  if (!attachment.cupti) return;
  metadata_.fact(fact::cupti_path, attachment.cupti->path);
  metadata_.fact(fact::cupti_version, std::int64_t{attachment.cupti->version});
  if (refusal_) return;
  const Client::Hooks hooks{on_callback, this, on_buffer_wanted, on_buffer_filled};
  client_ = std::make_unique<Client>(*attachment.cupti, without_callbacks ? nullptr : attachment.subscriber, hooks,
                                     metadata_);
  if (std::uint64_t time = 0; !late && client_->cupti.timestamp(&time) == CUPTI_SUCCESS)
    match_clock(static_cast<Ns>(time));
  if (listener_ != nullptr) client_->listen_to_profiler_calls();
}

// Tests whether records still come to the agent: asks CUPTI for the device records, and checks whether CUPTI has one of
// the agent's buffers to put them in. Until the forced flush, a buffer held back by a running kernel looks the same as
// one that was delivered to another client.
bool Recorder::gets_records() {
  borrowed_here = false;
  const std::uint64_t loans = buffers_.state().loans;
  client_->dump_devices();
  dumps_at_once_ |= borrowed_here;
  const Buffers::State state = buffers_.state();
  return !dumps_at_once_ || state.loans != loans || state.lent != 0;
}

void Recorder::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& recorder = *static_cast<Recorder*>(self);
  if (!recorder.tracing_.load(std::memory_order_acquire)) return;
  guarded([&] {
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      recorder.on_call(domain, id, *static_cast<const CUpti_CallbackData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      recorder.client_->um.try_enable();
      recorder.driver_started_ = true;
    } else if (domain == kStateDomain && id == kFatalError) {
      recorder.on_fatal_error(data);
    }
  });
}

void Recorder::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const TracedApi* traced = client_->apis.find(domain, id);
  if (traced == nullptr) return;
  const bool entering = data.callbackSite == CUPTI_API_ENTER;
  if (traced->resets_device) {
    if (entering) client_->cupti.flush_all(0);
    client_->calls.graphs().forget_captures();
    light_state_.reset_at = now();
  } else if (traced->switches_profiler()) {
    // The runtime's call contains the driver's, so both arrive here. A stop takes effect on entry. A start takes effect
    // when the first of the two returns, because CUDA is certain to be initialized by then.
    if (entering == traced->stops_profiler && listener_ != nullptr) listener_(traced->starts_profiler);
  } else if (traced->graph_step != GraphStep::none) {
    if (!entering) client_->calls.exit_graph_step(*traced, data);
  } else {
    entering ? client_->calls.enter(*traced, data) : client_->calls.exit(*traced, data);
  }
}

void Recorder::on_fatal_error(const void* data) {
  shut_down_ = true;
  const auto& state = *static_cast<const StateData*>(data);
  metadata_.loss(
      loss::cupti_fatal, std::nullopt,
      client_->cupti.describe(state.result) + (state.message != nullptr ? std::string(": ") + state.message : ""));
}

void Recorder::on_buffer_wanted(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records) {
  *bytes = nullptr;
  *size = 0;
  *max_records = 0;
  guarded([&] {
    *bytes = the_recorder->buffers_.lend();
    *size = Buffers::kSize;
    borrowed_here = true;
  });
}

void Recorder::on_buffer_filled(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* bytes,
                                std::size_t /*capacity*/, std::size_t size) {
  Recorder& recorder = *the_recorder;
  guarded([&] {
    const Cupti& cupti = recorder.client_->cupti;
    std::optional<FullBuffer> buffer = recorder.buffers_.take_back(bytes, size);
    if (!buffer) return;
    copy_names(cupti, *buffer, !recorder.shut_down_);
    if (auto surplus = recorder.buffers_.queue(std::move(*buffer))) {
      if (!surplus->within_pause) recorder.discarded_records_ += count_records(cupti, *surplus);
      recorder.buffers_.recycle(std::move(*surplus));
    }
  });
}

// The periodic flush is not forced: CUPTI would deliver a running kernel without times, and never again.
void Recorder::tick() {
  if (client_ == nullptr || shut_down_ || displaced_ || !driver_started_) return;
  if (!holding_) return tick_after_release();
  if (recording_) client_->um.try_enable();
  const bool due = read_clock(CLOCK_MONOTONIC) - last_flush_ >= kFlushPeriod;
  if (!due && buffers_.state().loans - loans_at_flush_ < kLoansBetweenFlushes) return;
  if (due && recording_ && !client_->is_subscribed()) watch_other_client();
  if (!displaced_) flush(0);
}

// Records can still arrive after CUPTI is released. Flush them, so that no buffer of the agent stays open for the next
// client. While none arrive, do not flush, so that the next client's buffers are left alone.
void Recorder::tick_after_release() {
  if (!ever_opened_) return;
  if (uses_um_) client_->um.disable();
  const Buffers::State state = buffers_.state();
  const Ns time = read_clock(CLOCK_MONOTONIC);
  const bool borrowed = std::exchange(loans_at_flush_, state.loans) != state.loans;
  if (borrowed) flushes_left_ = kFlushesAfterLoan;
  if (state.lent == 0 || flushes_left_ == 0 || (!borrowed && time - last_flush_ < kFlushPeriod)) return;
  --flushes_left_;
  last_flush_ = time;
  client_->cupti.flush_all(0);
}

// After a takeover the buffers go to the other client, whose state may be gone by now.
void Recorder::flush_everything() {
  if (recording_ && !shut_down_ && !displaced_ && !client_->is_subscribed() && !gets_records()) note_displacement();
  if (!holding_ || shut_down_ || displaced_ || (taken_over_ && buffers_.state().lent == 0)) return;
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (all_flushed_ && !client_->is_subscribed() && buffers_.state().lent != 0) note_displacement();
}

void Recorder::flush(std::uint32_t flags) {
  const Cupti& cupti = client_->cupti;
  last_flush_ = read_clock(CLOCK_MONOTONIC);
  loans_at_flush_ = buffers_.state().loans;
  const CUptiResult flushed = cupti.flush_all(flags);
  detect_competing_client();
  all_flushed_ = flags != 0 && flushed == CUPTI_SUCCESS;
  // Record the loss now, in case the process is killed. It is withdrawn once the buffer has arrived.
  const bool held = !all_flushed_ && !taken_over_ && buffers_.longest_loan() > (flags != 0 ? 0 : kNotableDelay);
  metadata_.loss(loss::held_back, held ? std::nullopt : std::optional(0U),
                 flushed != CUPTI_SUCCESS ? "the flush failed: " + cupti.describe(flushed) : "");
  std::size_t dropped = 0;
  if (const CUptiResult counted = cupti.dropped_records(nullptr, 0, &dropped)) {
    metadata_.loss(loss::cupti_dropped, std::nullopt, "CUPTI did not say: " + cupti.describe(counted));
  } else {
    metadata_.loss(loss::cupti_dropped, dropped_by_cupti_ += dropped);
  }
  if (const std::uint64_t mapped = client_->calls.mapped_host_bytes()) {
    metadata_.fact(fact::mapped_host_bytes, static_cast<std::int64_t>(mapped));
  }
  if (const std::uint64_t leaked = leaked_bytes()) {
    metadata_.fact(fact::cupti_leaked_bytes, static_cast<std::int64_t>(leaked));
  }
}

void Recorder::collect() {
  for (FullBuffer& buffer : buffers_.take_full()) collected_.push_back(std::move(buffer));
  metadata_.loss(loss::gpu_records, discarded_records_.load());
}

void Recorder::consume(GpuSink* sink, std::uint64_t& records, const std::function<void(std::size_t)>& on_stored) {
  while (!collected_.empty()) {
    FullBuffer& buffer = collected_.front();
    const std::size_t size = buffer.size;
    const TracedApis* calls = client_->has_had_call_records() ? &client_->apis : nullptr;
    const Decoded decoded = sink != nullptr ? decode(client_->cupti, buffer, calls, *sink, metadata_)
                                            : Decoded{.events = count_records(client_->cupti, buffer)};
    records += decoded.events;
    if (decoded.um_events != 0) uses_um_ = true;
    if (decoded.whole_graphs != 0) metadata_.loss(loss::whole_graphs, std::nullopt);
    buffers_.recycle(std::move(buffer));
    collected_.pop_front();
    if (sink != nullptr) on_stored(size);
  }
}

// Another client that registers its own buffer callbacks receives all records, and CUPTI does not report that. The only
// sign is that calls keep coming while records do not. Capturing a graph looks the same until the capture ends, so the
// loss may be withdrawn later.
void Recorder::check_delivery(const Round& round, bool last) {
  const Buffers::State state = buffers_.state();
  const bool answered = round.records != 0 || state.waiting != 0;
  calls_without_records_ = answered ? 0 : calls_without_records_ + round.work_calls;
  const bool capturing =
      maybe_captured_calls_ + round.maybe_captured_calls != 0 && client_->calls.graphs().is_capturing();
  maybe_captured_calls_ = answered || !capturing ? 0 : maybe_captured_calls_ + round.maybe_captured_calls;
  const std::uint64_t missing = calls_without_records_ + maybe_captured_calls_;
  const std::uint64_t possibly_held = last && all_flushed_ ? 0 : state.lent * kMostRecordsInBuffer;
  taken_over_ = !shut_down_ && missing > kToleratedCalls + possibly_held;
  if (ever_displaced_) return metadata_.loss(loss::cupti_taken_over, std::nullopt);
  metadata_.loss(loss::cupti_taken_over, taken_over_ ? missing : 0);
}

}  // namespace memtoll::agent
