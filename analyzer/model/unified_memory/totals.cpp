#include "analyzer/model/unified_memory/totals.hpp"

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll {

UmTotals um_totals(const Trace& trace) {
  UmTotals totals;
  if (trace.source(Source::um_migrations).recorded()) {
    totals.htod_bytes = totals.dtoh_bytes = totals.htod_migrations = totals.dtoh_migrations = 0;
  }
  if (trace.source(Source::um_gpu_faults).recorded()) totals.gpu_faults = 0;
  if (trace.source(Source::um_cpu_faults).recorded()) totals.cpu_faults = 0;

  const auto add = [](std::optional<std::uint64_t>& total, std::uint64_t more) { total = total.value_or(0) + more; };
  trace.um.for_each([&](const UmEvent& event) {
    if (event.kind == UmKind::gpu_fault) add(totals.gpu_faults, event.value);
    if (event.kind == UmKind::cpu_fault) add(totals.cpu_faults, 1);  // Its value is a code address.
    if (event.kind != UmKind::htod && event.kind != UmKind::dtoh) return;
    const bool inbound = event.kind == UmKind::htod;
    add(inbound ? totals.htod_bytes : totals.dtoh_bytes, event.value);
    add(inbound ? totals.htod_migrations : totals.dtoh_migrations, 1);
    totals.bytes_by_cause[um::cause_of(event)] += event.value;
  });
  return totals;
}

}  // namespace memtoll
