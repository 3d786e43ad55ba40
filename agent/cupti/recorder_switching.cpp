// How the recorder starts, pauses, and makes way for another client of CUPTI.
#include <utility>

#include "cupti/recorder.hpp"
#include "cupti/search.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"
#include "process/clock.hpp"

namespace memtoll::agent {

void Recorder::start(Listener listener) {
  listener_ = listener;
  candidates_ = cupti_candidates();
  attach(false);
  if (!refusal_) open(false);
}

// The search for CUPTI reads the environment, which is not safe on the agent's own threads. So it runs now, even though
// recording starts later.
void Recorder::start_paused(Listener listener, const std::string& pause_explanation) {
  listener_ = listener;
  candidates_ = cupti_candidates();
  driver_started_ = true;
  if (listener != nullptr || !preload(candidates_)) attach(false);
  if (!refusal_) note_nothing_recorded(reason::paused, pause_explanation);
}

// A refusal is not final here: the user of a notebook can install CUPTI and try again.
void Recorder::start_afresh(bool driver_started) {
  std::uint64_t stale_records = 0;
  collect();
  consume(nullptr, stale_records, {});
  if (client_ == nullptr) candidates_ = cupti_candidates();
  if (client_ != nullptr) client_->start_afresh();
  refusal_.reset();
  driver_started_ = driver_started;
  awaits_driver_ = !driver_started;
  taken_over_ = ever_displaced_ = uses_um_ = false;
  calls_without_records_ = maybe_captured_calls_ = 0;
  tracing_ = true;
  light_state_.is_exiting = false;
  light_state_.step = 0;
}

bool Recorder::resume() {
  if (refusal_ || shut_down_ || !tracing_) return false;
  const bool first = client_ == nullptr;
  if (first) attach(true);
  if (!refusal_ && needs_subscription_) refusal_ = client_->subscribe();
  const bool opened = !refusal_ && open(true);
  if (first) on_late_attach_();
  return opened;
}

bool Recorder::open(bool late) {
  const Buffers::State before = buffers_.state();
  foreign_buffers_ = before.foreign;
  displaced_ = contested_ = false;
  buffers_.set_paused(false);
  if (late) light_state_.resumed_at = now();
  client_->calls.set_counting(wants_light_);
  refusal_ = client_->open(late, before.lent != 0);
  if (refusal_) {
    ever_opened_ ? metadata_.loss(loss::cupti_fatal, std::nullopt, refusal_->detail)
                 : note_nothing_recorded(refusal_->reason, refusal_->detail);
    return false;
  }
  ever_opened_ = recording_ = holding_ = true;
  if (is_light()) metadata_.fact(fact::light, 1);
  if (std::exchange(awaits_driver_, false) && client_->is_subscribed()) late = false;
  // tick() then keeps trying to enable the unified-memory counters.
  if (late || !client_->tells_of_driver_start()) driver_started_ = true;
  if (!late) return true;
  detect_competing_client();
  client_->um.resume();
  gets_records();  // CUPTI described the GPUs when the driver started, and only does so again if asked.
  return true;
}

std::optional<Ns> Recorder::try_to_set_window(bool open) {
  return shut_down_ || !tracing_ ? std::nullopt : client_->try_to_set_window(open);
}

void Recorder::pause() {
  recording_ = false;
  if (shut_down_) return;
  if (!displaced_ && (taken_over_ || !client_->is_subscribed()) && !gets_records()) note_displacement();
  client_->close(displaced_);
  buffers_.set_paused(true);
}

// The records from before the pause must also have been read by the writer, because only the writer learns whether
// unified memory is in use.
bool Recorder::try_to_drain() {
  if (shut_down_ || displaced_) return true;
  flush(0);
  return !buffers_.has_records_from_before_pause();
}

// If a buffer of the agent stayed open inside CUPTI, neither the next client nor the agent would see any records, so
// all are flushed. Unified-memory counters that have counted nothing stay on, because turning them off is slow.
void Recorder::release_cupti() {
  if (!shut_down_ && uses_um_) client_->um.disable();
  flush_everything();
  holding_ = false;
  if (!shut_down_) client_->unsubscribe();
  buffers_.write_off();
}

// A buffer that the agent did not lend comes from a client that was recording when the agent resumed.
void Recorder::detect_competing_client() {
  if (client_->is_subscribed() || buffers_.state().foreign == foreign_buffers_) return;
  contested_ = true;
  metadata_.loss(loss::cupti_contested, std::nullopt);
}

// While the agent lacks the subscription, nothing stops the other client from taking over the records.
void Recorder::watch_other_client() {
  if (!gets_records()) return note_displacement();
  if (contested_) client_->enable_records_again();  // The other client disables them when it stops.
}

void Recorder::note_displacement() {
  displaced_ = true;
  ever_displaced_ = true;
}

void Recorder::note_nothing_recorded(std::string_view reason, const std::string& detail) {
  for (std::size_t index = 0; index < kCountOf<Source>; ++index) {
    metadata_.not_recorded(static_cast<Source>(index), reason, detail);
  }
}

}  // namespace memtoll::agent
