#include "analyzer/pipeline/coverage/failures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "analyzer/trace/api_traits_cache.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

// A shell reports a command that a signal ended as this plus the signal's number.
constexpr std::int64_t kSignalledStatus = 128;
// Autotuners try kernel sizes that do not fit. Their failures are rare beside the launches that work.
constexpr std::uint64_t kLaunchesForEachFailure = 100;

// A program that gives up may still copy its results and clean up. One that issues more GPU operations than this after
// an error has carried on.
constexpr std::uint64_t kMostCleanUpOperations = 20;

constexpr std::int32_t kOutOfMemory = 2;
constexpr std::int32_t kAlreadyRegistered = 712;

// The runtime, the driver and HIP share these numbers.
constexpr std::pair<std::int32_t, std::string_view> kErrors[] = {{1, "invalid value"},
                                                                 {kOutOfMemory, "out of memory"},
                                                                 {9, "invalid launch configuration"},
                                                                 {209, "no kernel image for this GPU"},
                                                                 {400, "invalid handle"},
                                                                 {700, "illegal address"},
                                                                 {701, "too few resources for the launch"},
                                                                 {709, "context destroyed"},
                                                                 {710, "assertion on the GPU"},
                                                                 {kAlreadyRegistered, "memory already registered"},
                                                                 {719, "launch failure"}};

// Most nvprof files predate CUDA 10.1, when the runtime used other numbers for most errors.
std::string_view error_name(std::int32_t code, Format format) {
  const auto* known = std::ranges::find(kErrors, code, &std::pair<std::int32_t, std::string_view>::first);
  return known == std::end(kErrors) || (format == Format::nvprof && code != kOutOfMemory) ? "" : known->second;
}

// "Not ready" is a poll's normal answer. And in many correct programs, calls from destructors find CUDA shut down.
bool is_error(std::int32_t code, Format format) {
  const bool old_numbers = format == Format::nvprof;
  const bool not_ready = code == 600 || (old_numbers && code == 34);
  const bool shut_down = code == 4 || (old_numbers && code == 29);
  return code != 0 && !not_ready && !shut_down;
}

// These codes mean that a context or a handle is gone, which is common while a correct program exits.
bool is_about_teardown(std::int32_t code) { return code == 3 || code == 201 || code == 400 || code == 709; }

// Libraries make queries that are allowed to fail, and a failure to release a resource loses no work.
bool is_query_or_release(std::string_view api) {
  constexpr std::array kVerbs{"Get", "Peek", "Destroy", "Unload", "Release", "Reset", "Unregister", "Profiler"};
  return std::ranges::any_of(kVerbs, [&](const char* verb) { return api.find(verb) != std::string_view::npos; });
}

bool issues_gpu_work(ApiRole role) {
  return role == ApiRole::copy || role == ApiRole::memset || role == ApiRole::launch || role == ApiRole::graph_launch;
}

// The calls that succeeded, up to some point of the run.
struct Successes {
  std::map<ApiRole, std::uint64_t> by_role;
  std::uint64_t work = 0;

  void add(ApiRole role, std::uint64_t calls) {
    by_role[role] += calls;
    work += issues_gpu_work(role) ? calls : 0;
  }
  std::uint64_t of(ApiRole role) const { return by_role.contains(role) ? by_role.at(role) : 0; }
};

struct Failure {
  ApiRole role = ApiRole::other;
  std::uint64_t count = 0;
  StackId stack = 0;  // `stack` and `before` belong to the latest failed call.
  Successes before;
};

bool is_harmless(std::string_view api, std::int32_t code, const Failure& failure, const Successes& all) {
  if (ends_context(code)) return false;
  const bool retried = all.of(failure.role) > failure.before.of(failure.role);
  const std::uint64_t work_after = all.work - failure.before.work;
  const bool went_on = work_after > std::max(kMostCleanUpOperations, failure.before.work);
  if (is_wait(failure.role)) return work_after > 0 || is_about_teardown(code);
  switch (failure.role) {
    case ApiRole::other:
      return work_after > 0 || is_about_teardown(code) || is_query_or_release(api);
    case ApiRole::allocate:
    case ApiRole::pin:
    case ApiRole::vmm:
      // Allocators empty their cache and try again, and libraries probe for room. Then the program goes on.
      return code == kAlreadyRegistered || (retried && work_after > 0) || went_on;
    case ApiRole::launch:
      return retried && all.of(ApiRole::launch) >= failure.count * kLaunchesForEachFailure;
    default:
      return !issues_gpu_work(failure.role);
  }
}

bool is_interrupt(std::int64_t signal) { return signal == SIGINT || signal == SIGTERM || signal == SIGHUP; }

// Empty unless the process, or the command that `memtoll run` started, ended with an error.
std::string bad_ending(const Facts& facts) {
  const auto is_bad = [&](std::string_view key) {
    const std::int64_t status = facts.number(key).value_or(0);
    return status < 0 || (status > 0 && !is_interrupt(status - kSignalledStatus));
  };
  if (is_bad(fact::exit_status))
    return fmt::format("The process exited with status {}.", facts.text(fact::exit_status));
  if (is_bad(fact::command_status))
    return fmt::format("The command exited with status {}.", facts.text(fact::command_status));
  const std::int64_t signal = facts.number(fact::command_signal).value_or(0);
  if (signal <= 0 || signal >= NSIG || is_interrupt(signal)) return {};
  return fmt::format("The command was ended by signal {} ({}).", signal, strsignal(static_cast<int>(signal)));
}

// How many calls of the whole run each call in the windows stands for.
std::uint64_t weight_of_windows(const LightRecording& light) {
  Ns read = 0;
  for (const LightRecording::Piece& piece : light.pieces) accumulate(read, length(piece.real));
  return read > 0 ? std::max<Ns>(1, length(hull(light.pieces.front().real, light.pieces.back().real)) / read) : 1;
}

// Visits the calls in order, as sums. A light recording gives its counts in place of the calls that they cover, and
// those include all that failed.
void for_each_outcome(const Trace& trace, const std::function<void(const CallCount&)>& visit) {
  const bool has_counts = trace.light && trace.light->has_counts;
  struct ByEnd {
    Ns operator()(const CallCount& count) const { return count.span.end; }
  };
  Sorter<CallCount, ByEnd> sorted;
  ApiTraitsCache traits(trace);
  const std::uint64_t weight = has_counts ? weight_of_windows(*trace.light) : 1;
  trace.calls.for_each([&](const Call& call) {
    CallCount one{.calls = weight, .api = call.api, .stack = call.stack, .result = call.result};
    if (call.background && call.result != 0) return;
    if (!has_counts) return visit(one);
    one.span.end = trace.light->real_time(call.end);
    if (!is_counted(traits.of(call.api).role) && call.result == 0) sorted.push(one);
  });
  if (!has_counts) return;
  trace.light->counts.for_each([&](const CallCount& count) { sorted.push(count); });
  sorted.seal();
  sorted.for_each(visit);
}

}  // namespace

std::vector<FailedCalls> find_failed_calls(const Trace& trace) {
  ApiTraitsCache traits(trace);
  std::map<std::pair<NameId, std::int32_t>, Failure> failures;
  Successes successes;
  for_each_outcome(trace, [&](const CallCount& some) {
    const ApiRole role = traits.of(some.api).role;
    if (some.result == 0) {
      successes.add(role, some.calls);
    } else if (is_error(some.result, trace.format)) {
      Failure& failure = failures[{some.api, some.result}];
      failure = {role, failure.count + some.calls, some.stack, successes};
    }
  });

  std::vector<FailedCalls> found;
  for (const auto& [key, failure] : failures) {
    const auto [api, code] = key;
    const bool harmless = is_harmless(trace.name(api), code, failure, successes);
    if (harmless && failure.role == ApiRole::other) continue;
    merge_into(found, {.api = trace.name(api),
                       .code = code,
                       .error = std::string(error_name(code, trace.format)),
                       .count = failure.count,
                       .site = locate(trace, failure.stack, api).site,
                       .harmless = harmless});
  }
  return found;
}

std::optional<NotSeen> failure_of(const Trace& trace, const Totals& totals, const std::vector<FailedCalls>& calls) {
  std::string reason = bad_ending(trace.facts);
  const auto harmful = std::ranges::find(calls, false, &FailedCalls::harmless);
  if (harmful != calls.end()) reason.insert(0, describe(*harmful) + (reason.empty() ? "." : ". "));
  if (reason.empty()) return std::nullopt;
  const bool idle = trace.source(Source::kernels).recorded() && trace.source(Source::copies).recorded() &&
                    totals.all.copies + totals.kernels + totals.memsets == 0 && trace.ops.empty();
  const bool saw_all = trace.losses.empty() && !trace.filtered && !trace.light &&
                       !trace.facts.number(fact::paused_ns) && trace.ended_cleanly();
  return NotSeen{.what = "the work that a successful run would have done",
                 .sources = {Source::copies, Source::kernels, Source::api_calls},
                 .code = std::string(gap_code::run_failed),
                 .reason = fmt::format("The run failed. {}{}", reason, idle && saw_all ? " No GPU work ran." : ""),
                 .next_step = trace.facts.number(fact::command_status) == 0 && idle
                                  ? "Fix the error, and record again. If this process is meant to fail, name the "
                                    "others with --pid."
                                  : "Fix the error, and record again."};
}

bool was_interrupted(const Facts& facts) {
  return is_interrupt(facts.number(fact::command_signal).value_or(0)) ||
         std::ranges::any_of(std::array{fact::exit_status, fact::command_status}, [&](std::string_view key) {
           return is_interrupt(std::max<std::int64_t>(0, facts.number(key).value_or(0)) - kSignalledStatus);
         });
}

}  // namespace memtoll::coverage
