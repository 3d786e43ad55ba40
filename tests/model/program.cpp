#include "tests/model/program.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <sstream>
#include <utility>

namespace memtoll::model_tests {
namespace {

constexpr std::uint32_t kThreads = 3;
constexpr std::uint32_t kStreams = 3;
constexpr std::uint32_t kEvents = 2;

constexpr std::array kActionNames{
    "launch",          "launch_small",      "pinned_upload",     "pinned_download", "blocking_upload",
    "pageable_upload", "pageable_download", "staged_upload",     "device_sync",     "stream_sync",
    "event_record",    "event_sync",        "stream_wait_event", "free_memory",     "join"};
static_assert(kActionNames.size() == static_cast<std::size_t>(Action::join) + 1);

class Simulator {
 public:
  explicit Simulator(const Program& program) : program_(program), random_(program.jitter_seed) {}

  TraceBuilder run() && {
    // A wait for an event that the capture never records is a known fault. See known_faults_test.cpp.
    for (std::uint32_t id = 1; id <= kEvents; ++id) trace_.call({.event = id}, kEventRecord, {0, 0});
    for (std::uint32_t id = 0; id < kThreads; ++id) advance(id, 0);
    while (true) {
      Thread& thread = *std::ranges::min_element(threads_, {}, &Thread::next_call);
      if (thread.next_call == kMaxTime) return std::move(trace_);
      const Statement& statement = program_.body[thread.position % program_.body.size()];
      if (statement.action == Action::join && !std::exchange(thread.joined, true)) {
        for (const Thread& other : threads_) thread.next_call = std::max(thread.next_call, other.returned);
        thread.next_call += between(5, 120);
        continue;
      }
      thread.returned = execute(statement, thread.position, thread.next_call);
      advance(statement.thread, thread.position + 1);
    }
  }

 private:
  struct Thread {
    std::size_t position = 0;  // Counts the statements of all iterations.
    Ns next_call = kMaxTime;   // This value means that the thread has ended.
    Ns returned = 0;
    bool joined = false;
  };

  // Takes microseconds. The standard distributions are not used, because their results differ between libraries.
  Ns between(Ns least, Ns most) { return us(least) + static_cast<Ns>(random_() % (us(most - least) + 1)); }
  Ns roughly(Ns microseconds) { return between(microseconds, microseconds + microseconds / 4 + 1); }

  void advance(std::uint32_t id, std::size_t position) {
    const std::vector<Statement>& body = program_.body;
    Thread& thread = threads_[id];
    thread = {.returned = thread.returned};
    for (; position < body.size() * program_.iterations; ++position) {
      if (body[position % body.size()].thread != id) continue;
      thread.position = position;
      thread.next_call = thread.returned + roughly(body[position % body.size()].host_us) + 1;
      return;
    }
  }

  Interval queue(const Statement& statement, Ns& stream, Ns& engine, Ns submitted) {
    const Ns after = statement.action == Action::launch_small ? stream : std::max(stream, engine);
    const Ns start = std::max(submitted + between(1, 30), after + between(0, 9));
    stream = start + roughly(statement.gpu_us + 1);
    engine = std::max(engine, stream);
    return {start, stream};
  }

  // Returns when the call does.
  Ns execute(const Statement& statement, std::size_t position, Ns start) {
    const std::uint32_t turn = statement.alternates ? position / program_.body.size() % 2 : 0;
    Caller caller{.line = static_cast<std::uint32_t>(position % program_.body.size() + 1),
                  .stream = (statement.stream + turn) % kStreams + 1,
                  .thread = statement.thread + 1};
    const std::uint32_t event_id = (statement.event + turn) % kEvents + 1;
    Ns& stream = streams_[caller.stream - 1];
    Ns& event = events_[event_id - 1];
    const Ns quick = start + between(1, 15);
    const auto woken = [&](Ns done) { return std::max(quick, done + between(1, 25)); };
    const auto plain = [&](std::string_view api, Ns end) {
      trace_.call(caller, api, {start, end});
      return end;
    };
    const auto asynchronous = [&](std::string_view api, const Work& work, Ns& engine) {
      // The operation often starts before its call has returned.
      trace_.call(caller, api, {start, quick}, work, queue(statement, stream, engine, start));
      return quick;
    };
    const auto blocking = [&](std::string_view api, const Work& work, Ns& engine) {
      const Interval op = queue(statement, stream, engine, std::max(start, stream));
      const Ns end = work.shape.src == MemoryKind::pageable ? op.end - length(op) / 8 : woken(op.end);
      trace_.call(caller, api, {start, end}, work, op);
      return end;
    };

    switch (statement.action) {
      case Action::launch:
      case Action::launch_small:
        return asynchronous(kLaunch, kernel(), compute_);
      case Action::pinned_upload:
        return asynchronous(kCopyAsync, upload(MemoryKind::pinned), inbound_);
      case Action::pinned_download:
        return asynchronous(kCopyAsync, download(MemoryKind::pinned, 4096), outbound_);
      case Action::staged_upload:
        return asynchronous(kCopyAsync, upload(MemoryKind::pageable, 4096), inbound_);
      case Action::blocking_upload:
        return blocking(kCopy, upload(MemoryKind::pinned), inbound_);
      case Action::pageable_upload:
        return blocking(kCopyAsync, upload(MemoryKind::pageable), inbound_);
      case Action::pageable_download:
        return blocking(kCopy, download(MemoryKind::pageable, 4096), outbound_);
      case Action::device_sync:
        return plain(kDeviceSync, woken(std::ranges::max(streams_)));
      case Action::free_memory:
        return plain("cudaFree", woken(std::ranges::max(streams_)) + between(20, 400));
      case Action::stream_sync:
        return plain(kStreamSync, woken(stream));
      case Action::join:
        return plain("cudaMalloc", quick);
      case Action::event_record:
        caller.event = event_id;
        event = stream;
        return plain(kEventRecord, quick);
      case Action::event_sync:
        caller.event = event_id;
        return plain(kEventSync, woken(event));
      case Action::stream_wait_event:
        caller.event = event_id;
        stream = std::max(stream, event);
        return plain(kStreamWaitEvent, quick);
    }
    std::abort();
  }

  const Program& program_;
  std::mt19937 random_;
  TraceBuilder trace_;
  std::array<Thread, kThreads> threads_;
  // Each of these is the time at which the work queued so far ends.
  std::array<Ns, kStreams> streams_{};
  std::array<Ns, kEvents> events_{};
  Ns compute_ = 0;
  Ns inbound_ = 0;
  Ns outbound_ = 0;
};

// RapidCheck's ranges start narrow and grow with each case. These have their full width from the first.
template <class T>
rc::Gen<T> below(T limit) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(0, limit));
}

rc::Gen<Statement> statements() {
  using namespace rc::gen;
  const auto durations = oneOf(below<Ns>(10), below<Ns>(200), below<Ns>(3000));
  return build<Statement>(set(&Statement::action, cast<Action>(below<std::uint32_t>(kActionNames.size()))),
                          set(&Statement::thread, oneOf(just(0U), below(kThreads))),
                          set(&Statement::stream, below(kStreams)), set(&Statement::event, below(kEvents)),
                          set(&Statement::alternates, arbitrary<bool>()), set(&Statement::host_us, durations),
                          set(&Statement::gpu_us, durations));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Program& program) {
  out << program.iterations << " iterations, jitter seed " << program.jitter_seed;
  for (std::size_t at = 0; at < program.body.size(); ++at) {
    const Statement& statement = program.body[at];
    out << "\n  line " << at + 1 << ": " << kActionNames[static_cast<std::size_t>(statement.action)] << ", thread "
        << statement.thread << ", stream " << statement.stream << ", event " << statement.event
        << (statement.alternates ? ", alternates" : "") << ", host " << statement.host_us << " us, GPU "
        << statement.gpu_us << " us";
  }
  return out;
}

rc::Gen<Program> programs() {
  using namespace rc::gen;
  return build<Program>(set(&Program::body, nonEmpty(container<std::vector<Statement>>(statements()))),
                        set(&Program::iterations, map(below(5U), [](std::uint32_t more) { return more + 1; })),
                        set(&Program::jitter_seed, below(1000U)));
}

TraceBuilder record(const Program& program) { return Simulator(program).run(); }

void check_property(const std::function<void()>& property) {
  // RC_PARAMS, as in "seed=7 max_success=100000", replaces these settings for a longer search.
  rc::detail::TestParams settings;
  settings.seed = 1;
  settings.maxSuccess = 500;
  settings.maxSize = 16;
  if (std::getenv("RC_PARAMS") != nullptr) settings = rc::detail::configuration().testParams;
  // The shorter overloads would print a random seed that is not the one in use.
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkProperty(rc::detail::toProperty(property), {}, settings, silent, {});
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  ADD_FAILURE() << message.str();
}

}  // namespace memtoll::model_tests
