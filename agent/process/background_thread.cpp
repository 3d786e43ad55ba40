#include "process/background_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <utility>

#include "process/clock.hpp"
#include "process/message.hpp"

namespace memtoll::agent {

BackgroundThread::BackgroundThread() { sem_init(&wake_, 0, 0); }

// The new thread starts with all signals blocked, so it never receives a signal meant for the program.
bool BackgroundThread::start(const char* name, std::function<void()> body) {
  body_ = std::move(body);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  running_ = true;
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return running_ = false;
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

void* BackgroundThread::run(void* self) {
  auto& thread = *static_cast<BackgroundThread*>(self);
  try {
    try {
      thread.body_();
    } catch (const std::exception& error) {
      tell_user("stopped recording", std::string(error.what()) + ". Your program runs on as usual.");
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there was no memory even for the message.
  }
  thread.running_ = false;
  return nullptr;
}

// This uses the real-time clock, because a wait on the monotonic clock needs glibc 2.30. If the clock steps back, one
// sleep is that much longer.
bool BackgroundThread::sleep(Ns duration) {
  const Ns end = read_clock(CLOCK_REALTIME) + duration;
  const timespec deadline{.tv_sec = end / kSecond, .tv_nsec = end % kSecond};
  if (!finishing_) sem_timedwait(&wake_, &deadline);
  return !finishing_;
}

// The timeout is counted in sleeps rather than by a clock, so that it does not run while the whole process is stopped.
bool BackgroundThread::finish(Ns timeout) {
  finishing_ = true;
  sem_post(&wake_);
  unsigned seen = steps_;
  for (Ns waited = 0; running_ && waited < timeout; waited += kMillisecond) {
    usleep(kMillisecond / kMicrosecond);
    if (const unsigned steps = steps_; std::exchange(seen, steps) != steps) waited = 0;
  }
  return !running_;
}

}  // namespace memtoll::agent
