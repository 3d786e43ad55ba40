#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzer/base/error.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "analyzer/pipeline/inputs/inputs.hpp"
#include "analyzer/record/doctor/diagnosis.hpp"
#include "analyzer/record/doctor/library.hpp"
#include "analyzer/record/doctor/probe.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/trace/read/read.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReport = "Report this as a bug in memtoll, with this output.";

// True if the source was recorded.
bool check_source(Diagnosis& diagnosis, const Trace& trace, Source source, const std::string& name,
                  CheckStatus otherwise) {
  if (trace.source(source).recorded()) return true;
  const NotSeen words = coverage::describe_reason(trace.source(source), trace.facts);
  diagnosis.add(name, otherwise, words.reason, words.next_step);
  return false;
}

void check_unified_memory(Diagnosis& diagnosis, const Trace& trace) {
  for (const Source source : {Source::um_migrations, Source::um_gpu_faults, Source::um_cpu_faults}) {
    if (!check_source(diagnosis, trace, source, "unified-memory", CheckStatus::warning)) return;
  }
  const bool coherent = std::ranges::any_of(
      diagnosis.gpus, [](const auto& gpu) { return gpu.second.number(fact::pageable_memory_access) == 1; });
  if (diagnosis.machine.text(fact::architecture) == "aarch64") {
    return diagnosis.add("unified-memory", CheckStatus::warning,
                         "CUPTI accepts the unified-memory counters, but NVIDIA lists them as unsupported on Arm.",
                         "Do not take a count of zero as proof. Reports show the process's own page faults beside it.");
  }
  diagnosis.add("unified-memory", CheckStatus::ok,
                fmt::format("CUPTI accepts the unified-memory counters.{}",
                            coherent ? " They may stay at zero for plain memory, which this GPU can use too." : ""));
}

void check_sampling(Diagnosis& diagnosis, const Trace& trace) {
  if (!check_source(diagnosis, trace, Source::host_threads, "host-sampling", CheckStatus::warning)) return;
  const std::string& missing = trace.source(Source::host_threads).detail;
  if (missing.empty()) return diagnosis.add("host-sampling", CheckStatus::ok, "Linux shows what threads wait for.");
  diagnosis.add("host-sampling", CheckStatus::warning, missing,
                coverage::describe_reason({std::string(reason::sampling_refused)}, trace.facts).next_step);
}

void check_copies(Diagnosis& diagnosis, const Trace& trace) {
  std::multiset<std::pair<MemoryKind, MemoryKind>> seen;
  trace.ops.for_each([&](const GpuOp& op) {
    const Shape& shape = trace.shape(op.shape);
    if (shape.kind == OpKind::copy && op.bytes == kSelfTestBytes) seen.emplace(shape.src, shape.dst);
  });
  using enum MemoryKind;
  const decltype(seen) made{{pageable, device}, {device, pageable}, {pinned, device}, {device, pinned}};
  if (!trace.losses.empty()) {
    const NotSeen words = coverage::describe_loss(trace.losses.begin()->first, trace.losses.begin()->second);
    diagnosis.add("losses", CheckStatus::warning, fmt::format("The self-test lost {}. {}", words.what, words.reason),
                  words.next_step);
  }
  if (seen == made) {
    diagnosis.add("self-test", CheckStatus::ok,
                  "The injected agent recorded all 4 test copies, with the right sizes and kinds of memory.");
  } else if (seen.size() == made.size()) {
    diagnosis.add("self-test", CheckStatus::warning, "All 4 test copies were recorded, but with other kinds of memory.",
                  "Confidential computing does this. Findings about pageable and pinned memory may be wrong here.");
  } else {
    diagnosis.add("self-test", CheckStatus::failed, fmt::format("{} of the 4 test copies were recorded.", seen.size()),
                  fmt::format("Stop any other profiler or monitor on this GPU. Else: {}", kReport));
  }
}

void check_capture(Diagnosis& diagnosis, const Trace& trace) {
  for (const std::string_view key : {fact::cupti_version, fact::cupti_path, fact::driver_version}) {
    if (const std::string value = trace.facts.text(key); !value.empty()) diagnosis.machine.set(key, value);
  }
  if (!check_source(diagnosis, trace, Source::copies, "cupti", CheckStatus::failed)) return;
  diagnosis.add("cupti", CheckStatus::ok, "CUPTI starts, and no other profiler holds it.");
  check_source(diagnosis, trace, Source::stacks, "call-stacks", CheckStatus::warning);
  check_unified_memory(diagnosis, trace);
  if (check_source(diagnosis, trace, Source::host_faults, "host-faults", CheckStatus::warning)) {
    diagnosis.add("host-faults", CheckStatus::ok, "The kernel counts host page faults.");
  }
  check_sampling(diagnosis, trace);
  check_copies(diagnosis, trace);
}

// The driver silently ignores a library that fails to load, so this loads the agent again to get the error.
void explain_no_capture(Diagnosis& diagnosis, const fs::path& agent, const std::string& printed,
                        std::chrono::seconds timeout) {
  const auto load = [&](const record::SendFact& /*send_fact*/) {
    if (const Library library(agent.c_str()); !library.loaded()) throw std::runtime_error(library.error());
  };
  if (const std::string error = record::run_isolated(load, timeout).failure; !error.empty()) {
    return diagnosis.add("self-test", CheckStatus::failed, fmt::format("The agent does not load: {}.", error),
                         "Build memtoll on this system, or on one with an older C library.");
  }
  diagnosis.add("self-test", CheckStatus::failed, coverage::with_detail("The test program left no capture.", printed),
                std::string(kReport));
}

}  // namespace

void self_test(Diagnosis& diagnosis, std::int32_t ordinal, const fs::path& agent, const fs::path& scratch,
               std::chrono::seconds timeout) {
  const auto program = [&](const record::SendFact& /*send_fact*/) {
    record::inject(agent, scratch);
    make_known_copies(ordinal);
  };
  const record::ChildResult result = record::run_isolated(program, timeout);
  if (!result.failure.empty()) {
    return diagnosis.add(
        "self-test", CheckStatus::failed,
        coverage::with_detail(fmt::format("The test program failed: {}.", result.failure), result.printed),
        fmt::format("Check that other CUDA programs run here. If they do: {}", kReport));
  }
  if (fs::is_empty(scratch)) return explain_no_capture(diagnosis, agent, result.printed, timeout);
  try {
    read_capture(find_inputs({scratch}).files.front(), [&](Trace&& trace) { check_capture(diagnosis, trace); });
  } catch (const UserError& error) {
    diagnosis.add("self-test", CheckStatus::failed, fmt::format("The test's capture cannot be read: {}", error.what()),
                  "Try an output folder on a local disk.");
  }
}

}  // namespace memtoll::doctor
