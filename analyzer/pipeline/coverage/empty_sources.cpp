#include "analyzer/pipeline/coverage/empty_sources.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

constexpr std::string_view kNothingToDo = "Nothing needs doing.";
constexpr std::string_view kTryPrefetch =
    "If a kernel is slow on data that the CPU wrote, time it with and without cudaMemPrefetchAsync on that data.";

NotSeen nothing_happened_entry(std::string_view code, std::string reason, std::string_view next_step = kNothingToDo) {
  return {.state = Visibility::nothing_happened,
          .code = std::string(code),
          .reason = std::move(reason),
          .next_step = std::string(next_step)};
}

NotSeen could_not_see_entry(std::string_view code, std::string reason, std::string_view next_step) {
  NotSeen entry = nothing_happened_entry(code, std::move(reason), next_step);
  entry.state = Visibility::could_not_see;
  return entry;
}

Source source_of(UmKind kind) {
  switch (kind) {
    case UmKind::cpu_fault:
      return Source::um_cpu_faults;
    case UmKind::gpu_fault:
      return Source::um_gpu_faults;
    case UmKind::thrashing:
      return Source::um_thrashing;
    case UmKind::throttling:
      return Source::um_throttling;
    case UmKind::remote_map:
      return Source::um_remote_maps;
    default:
      return Source::um_migrations;
  }
}

}  // namespace

EmptySources::EmptySources(const Trace& trace, const Totals& totals) : trace_(trace), totals_(totals) {
  const auto note = [&](Source source, bool any) { any_[static_cast<std::size_t>(source)] |= any; };
  note(Source::copies, totals.all.copies > 0);
  note(Source::kernels, totals.kernels > 0);
  note(Source::api_calls, !trace.calls.empty());
  note(Source::allocations, !trace.allocations.empty());
  note(Source::stacks, trace.stack_count() > 1);
  note(Source::host_threads, !trace.host.empty());
  note(Source::nvtx, !trace.ranges.empty());
  trace.paging.for_each(
      [&](const HostPaging& paging) { note(Source::host_faults, paging.minor_faults > 0 || paging.major_faults > 0); });
  trace.um.for_each([&](const UmEvent& event) { note(source_of(event.kind), true); });
  managed_ = !trace.hints.empty();
  trace.allocations.for_each([&](const Allocation& allocation) {
    managed_ |= allocation.kind == MemoryKind::managed;
    pinned_ |= allocation.kind == MemoryKind::pinned;
  });
  for (ShapeId id = 1; id < trace.shape_count(); ++id) {
    const Shape& shape = trace.shape(id);
    managed_ |= shape.src == MemoryKind::managed || shape.dst == MemoryKind::managed;
    note(Source::kernels, shape.kind == OpKind::graph);
  }
}

bool EmptySources::any_gpu(std::string_view key, std::int64_t value) const {
  return std::ranges::any_of(trace_.devices, [&](const auto& device) { return device.second.number(key) == value; });
}

bool EmptySources::is_coherent() const {
  return any_gpu(fact::pageable_memory_access, 1) || any_gpu(fact::uses_host_page_tables, 1);
}

bool EmptySources::on_arm() const { return trace_.facts.text(fact::architecture) == "aarch64"; }

bool EmptySources::made_no_managed_memory() const {
  return !managed_ && trace_.um.empty() && trace_.source(Source::allocations).recorded();
}

std::uint64_t EmptySources::mapped_bytes() const {
  return std::max<std::int64_t>(0, trace_.facts.number(fact::mapped_host_bytes).value_or(0));
}

std::string EmptySources::own_faults() const {
  const auto minor = trace_.facts.number(fact::minor_faults), major = trace_.facts.number(fact::major_faults);
  const bool counted_here = trace_.source(Source::host_faults).reason != reason::faults_not_counted;
  if (!counted_here || !minor || !major || *minor < 0 || *major < 0) return {};
  return fmt::format(" The process itself had {} minor and {} major page faults, of all causes.", format_count(*minor),
                     format_count(*major));
}

std::string EmptySources::pageable_is_not_faulting() const {
  if (totals_.pageable_copies == 0) return {};
  return " Pageable copies are another matter: \"pageable\" means not pinned, not that the GPU faults.";
}

NotSeen EmptySources::mapped_memory() const {
  return nothing_happened_entry(
      "mapped_host_memory",
      fmt::format("The program mapped {} of host memory for the GPU (zero-copy). Kernels reach it in "
                  "place, which makes neither copies nor faults: the cost is inside their time.{}",
                  format_bytes(mapped_bytes()), made_no_managed_memory() ? " It allocated no managed memory." : ""),
      "If a kernel reads that data more than once, time it against a copy in device memory.");
}

NotSeen EmptySources::coherent_memory() const {
  const bool hardware = any_gpu(fact::uses_host_page_tables, 1);
  return could_not_see_entry(
      "coherent_memory",
      fmt::format("{}This GPU can use plain system memory ({}), and the counters may stay at zero for "
                  "that.{}{}{}",
                  made_no_managed_memory() ? "The program allocated no managed memory. " : "",
                  hardware ? "coherent, through the CPU's page tables" : "HMM",
                  on_arm() ? " NVIDIA lists them as unsupported on Arm." : "", own_faults(),
                  pageable_is_not_faulting()),
      fmt::format("If kernels use only device memory, nothing is missing. {}", kTryPrefetch));
}

std::string EmptySources::without_counters() const {
  if (!trace_.um.empty()) return {};
  if (is_coherent()) {
    return fmt::format(" This GPU can fault on plain system memory too.{}{}{}",
                       on_arm() ? " NVIDIA lists the counters as unsupported on Arm." : "", own_faults(),
                       pageable_is_not_faulting());
  }
  if (!made_no_managed_memory() || !any_gpu(fact::pageable_memory_access, 0)) return {};
  return " The program allocated no managed memory, so there was nothing to count.";
}

NotSeen EmptySources::explain_unified() const {
  if (!trace_.um.empty()) return nothing_happened_entry("no_um_events", "The counters were on, and reported none.");
  if (is_coherent()) return coherent_memory();
  if (made_no_managed_memory()) {
    if (mapped_bytes() > 0) return mapped_memory();
    const bool known = any_gpu(fact::pageable_memory_access, 0);
    return nothing_happened_entry(
        "no_managed_memory",
        fmt::format("The program allocated no managed memory{}.{}",
                    known ? ", and this GPU cannot fault on other memory" : "", pageable_is_not_faulting()),
        "Expect such faults only with cudaMallocManaged, or an allocator built on it.");
  }
  if (any_gpu(fact::concurrent_managed_access, 0)) {
    return could_not_see_entry(
        "no_demand_paging",
        "This GPU does not move managed memory on demand, so it has no faults to count. The cost of that "
        "memory is inside the launches and kernels.",
        "Time the kernels against a version that uses device memory.");
  }
  if (on_arm()) {
    return could_not_see_entry(
        "um_unsupported_on_arm",
        "The counters reported nothing, but NVIDIA lists them as unsupported on Arm." + own_faults(), kTryPrefetch);
  }
  if (!managed_) return nothing_happened_entry("no_um_events", "The counters were on, and reported none.");
  return nothing_happened_entry("managed_memory_idle",
                                "The program has managed memory, but the counters saw none of it fault or move.",
                                "If you expected faults, check that the code which uses that memory ran.");
}

NotSeen EmptySources::explain_copies() const {
  if (mapped_bytes() > 0) return mapped_memory();
  std::string reason = "The program made no explicit copy.";
  if (!is_empty(Source::um_migrations)) {
    reason += " Its data moved as unified-memory migrations, which are counted apart.";
  } else if (pinned_ && totals_.kernels > 0) {
    reason += " It has pinned memory, which kernels can reach in place (zero-copy) with neither copies nor faults.";
  }
  return nothing_happened_entry("no_copies", reason,
                                "If you expected copies, check that this is the process that makes them.");
}

NotSeen EmptySources::explain(Source source) const {
  // What the filters removed is unknown here, so nothing may be said of the program as a whole.
  if (trace_.filtered && (!is_unified(source) || (managed_ && !is_coherent() && !on_arm())))
    return nothing_happened_entry("none_in_filter", "The part of the run that passes the filters has none.",
                                  "To see the whole run, give no filter.");
  if (is_unified(source)) return explain_unified();
  if (source == Source::copies) return explain_copies();
  if (source == Source::host_faults && !trace_.paging.empty()) {
    return nothing_happened_entry("no_host_faults",
                                  "None fell inside the large or slow copies, where they are counted.");
  }
  if (source == Source::host_faults) {
    return nothing_happened_entry("no_slow_copies",
                                  "They are counted inside large or slow copies of host memory, and there were none.");
  }
  if (source == Source::host_threads) {
    return nothing_happened_entry("no_long_gaps", "It is sampled in long gaps between CUDA calls, and none was seen.");
  }
  if (source == Source::stacks && !is_empty(Source::api_calls)) {
    return nothing_happened_entry("no_stacks_sampled", "No call stack was taken, so findings have no line.",
                                  "Stacks are sampled by the time spent in CUDA calls: record a longer run.");
  }
  return nothing_happened_entry("none_made", "The program made none.");
}

}  // namespace memtoll::coverage
