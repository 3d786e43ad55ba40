// How the recorder starts, pauses, and makes way for another client of CUPTI.
#include "cupti/recorder.hpp"
#include "cupti/search.hpp"
#include "memtoll/losses.hpp"
#include "memtoll/reasons.hpp"

namespace memtoll::agent {

void Recorder::start(Listener listener) {
  listener_ = listener;
  candidates_ = cupti_candidates();
  attach(false);
  if (!refusal_) open(false);
}

// The search reads the environment, so it cannot wait for the agent's own thread.
void Recorder::start_paused(Listener listener, const std::string& awaited) {
  listener_ = listener;
  candidates_ = cupti_candidates();
  driver_started_ = true;
  if (listener != nullptr || !preload(candidates_)) attach(false);
  if (!refusal_) note_nothing_recorded(reason::paused, awaited);
}

bool Recorder::resume() {
  if (refusal_ || shut_down_ || !tracing_) return false;
  const bool first = client_ == nullptr;
  if (first) attach(true);
  const bool opened = !refusal_ && open(true);
  if (first) on_late_attach_();
  return opened;
}

bool Recorder::open(bool late) {
  const Buffers::State before = buffers_.state();
  foreign_buffers_ = before.foreign;
  displaced_ = contested_ = false;
  buffers_.set_paused(false);
  refusal_ = client_->open(late, before.lent != 0);
  if (refusal_) {
    ever_opened_ ? notes_.loss(loss::cupti_fatal, std::nullopt, refusal_->detail)
                 : note_nothing_recorded(refusal_->reason, refusal_->detail);
    return false;
  }
  ever_opened_ = recording_ = holding_ = true;
  if (late || !client_->tells_of_driver_start()) driver_started_ = true;  // The ticks then keep trying.
  if (!late) return true;
  look_for_contest();
  client_->um.resume();
  gets_records();  // CUPTI described the GPUs when the driver started, and only does so again if asked.
  return true;
}

void Recorder::pause() {
  recording_ = false;
  if (shut_down_) return;
  if (!displaced_ && (taken_over_ || !client_->is_subscribed()) && !gets_records()) note_displacement();
  client_->close(displaced_);
  buffers_.set_paused(true);
}

// The writer must have read them too, since only it learns whether unified memory is in use.
bool Recorder::try_to_drain() {
  if (shut_down_ || displaced_) return true;
  flush(0);
  return !buffers_.has_records_from_before_pause();
}

// With the agent's open buffer still inside CUPTI, the next client and the agent would both see nothing.
// Unified-memory counters that have had nothing to count stay on, since turning them off takes long.
void Recorder::let_go() {
  if (!shut_down_ && uses_um_) client_->um.disable();
  flush_everything();
  holding_ = false;
  if (!shut_down_) client_->unsubscribe();
  buffers_.write_off();
}

// A buffer that the agent did not lend is from a client that was recording as the agent resumed.
void Recorder::look_for_contest() {
  if (client_->is_subscribed() || buffers_.state().foreign == foreign_buffers_) return;
  contested_ = true;
  notes_.loss(loss::cupti_contested, std::nullopt);
}

// Without the subscription nothing keeps the other client out.
void Recorder::watch_other_client() {
  if (!gets_records()) return note_displacement();
  if (contested_) client_->enable_records_again();  // It turns them off when it stops.
}

void Recorder::note_displacement() {
  displaced_ = true;
  ever_displaced_ = true;
}

void Recorder::note_nothing_recorded(std::string_view reason, const std::string& detail) {
  for (std::size_t index = 0; index < kCountOf<Source>; ++index) {
    notes_.not_recorded(static_cast<Source>(index), reason, detail);
  }
}

}  // namespace memtoll::agent
