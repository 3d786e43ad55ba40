// Reads the database of nvprof, which holds CUPTI's records of one process much as CUPTI gave them.
#include <cstring>
#include <set>

#include "analyzer/trace/read/import/cupti_tables.hpp"
#include "analyzer/trace/read/nvprof/callback_ids.hpp"
#include "analyzer/trace/read/readers.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::read {
namespace {

constexpr ProcessKey kOnlyProcess = 0;

// Unions are stored as their bytes.
std::uint32_t word_at(std::string_view bytes, std::size_t index) {
  std::uint32_t value = 0;
  if (bytes.size() >= (index + 1) * sizeof value) std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

class NvprofReader {
 public:
  NvprofReader(Tables& tables, Import& import)
      : tables_(tables), import_(import), trace_(import.trace(kOnlyProcess)), cupti_(tables, import, Format::nvprof) {}

  void read() {
    read_calls("CUPTI_ACTIVITY_KIND_RUNTIME", runtime_call_name);
    read_calls("CUPTI_ACTIVITY_KIND_DRIVER", driver_call_name);
    cupti_.read_gpu_work();
    read_counters();
    read_allocations();
    read_markers();
    read_devices();
    set_sources();
    tables_.report_bad_rows(trace_);
  }

 private:
  void read_calls(std::string_view table, std::string (*name_of)(std::uint32_t)) {
    constexpr std::uint64_t kMostIds = 1 << 14;
    IdMap<NameId> names;
    tables_.scan(table, "correlationId start end threadId cbid processId returnValue?", [&](Row& row) {
      Call call{.id = row.u32(0), .start = row.time(1), .end = row.time(2), .thread = row.u32(3)};
      call.result = row.i32(6);
      const std::uint64_t id = row.u64(4);
      if (!row.valid() || id >= kMostIds) return false;
      if (names.find(id) == nullptr) {
        const std::string name = name_of(row.u32(4));
        allocates_managed_ |= name.ends_with("Managed");
        names.set(id, trace_.intern(name));
        trace_.facts.set(fact::pid, row.u32(5));
      }
      call.api = names.get(id);
      import_.add(kOnlyProcess, call);
      return true;
    });
  }

  void read_counters() {
    constexpr std::string_view kColumns = "start end address value srcId dstId flags? counterKind";
    tables_.scan("CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER", kColumns, [&](Row& row) {
      const auto kind = static_cast<UmKind>(std::min<std::uint64_t>(row.u64(7), UINT8_MAX));
      UmEvent event{row.time(0), row.time(1), row.u64(2), row.u64(3), row.i32(4), row.i32(5), row.u32(6), kind};
      if (!has_duration(kind)) event.end = event.start;
      if (!row.valid()) return false;
      counters_.insert(kind);
      import_.add(kOnlyProcess, event);
      return true;
    });
  }

  void read_allocations() {
    tables_.scan("CUPTI_ACTIVITY_KIND_MEMORY", "start end address bytes deviceId memoryKind", [&](Row& row) {
      Allocation allocation{row.time(0), 0, row.u64(2), row.u64(3), row.i32(4), cupti_.memory_kind(row, 5)};
      const Ns freed = row.integer(1);
      if (!row.valid()) return false;
      import_.add(kOnlyProcess, allocation);
      allocation.time = freed;
      allocation.released = true;
      if (freed != 0) import_.add(kOnlyProcess, allocation);
      return true;
    });
  }

  // A range is two rows with one id. They may come in either order, and only the start has the name.
  void read_markers() {
    enum Flag : std::uint8_t { kInstant = 1, kRangeStart = 2, kRangeEnd = 4 };
    std::map<std::uint64_t, Range> halves;
    tables_.scan("CUPTI_ACTIVITY_KIND_MARKER", "flags id timestamp objectId name domain?", [&](Row& row) {
      const std::uint64_t flags = row.u64(0);
      const std::uint64_t id = row.u64(1);
      Range range{row.time(2), kNoTime, word_at(row.bytes(3), 1), trace_.intern(cupti_.string(row.u64(4))),
                  trace_.intern(cupti_.string(row.u64(5)))};
      if (!row.valid() || (flags & (kInstant | kRangeStart | kRangeEnd)) == 0) return false;
      if ((flags & kInstant) != 0) {
        import_.add(kOnlyProcess,
                    Range{range.start, range.start, range.thread, range.name, range.domain, RangeKind::mark});
        return true;
      }
      if ((flags & kRangeEnd) != 0) std::swap(range.start, range.end);
      const auto [other, first] = halves.try_emplace(id, range);
      if (first) return true;
      if ((flags & kRangeEnd) != 0) std::swap(range, other->second);
      range.end = other->second.end;
      if (range.thread != other->second.thread) range.kind = RangeKind::start_end;
      import_.add(kOnlyProcess, range);
      halves.erase(other);
      return true;
    });
    for (const auto& [id, half] : halves) {
      if (half.start != kNoTime) import_.add(kOnlyProcess, half);
    }
  }

  void read_devices() {
    constexpr std::string_view kColumns =
        "id name? globalMemorySize? globalMemoryBandwidth? numMemcpyEngines? numMultiprocessors?";
    tables_.scan("CUPTI_ACTIVITY_KIND_DEVICE", kColumns, [&](Row& row) {
      if (!is_valid_device(row.integer(0)) || !row.valid()) return false;
      Facts& facts = trace_.devices[row.i32(0)];
      facts.set(fact::name, cupti_.string(row.u64(1)).substr(0, limit::kLabelBytes));
      facts.set(fact::memory_bytes, row.integer(2));
      facts.set(fact::memory_bandwidth, std::int64_t{row.u32(3)} * 1000);  // It is in kilobytes a second.
      facts.set(fact::copy_engines, row.integer(4));
      if (row.integer(5) > 0) facts.set(fact::multiprocessors, row.integer(5));
      return true;
    });
    tables_.scan("CUPTI_ACTIVITY_KIND_DEVICE_ATTRIBUTE", "flags deviceId attribute value", [&](Row& row) {
      // These are CUPTI's attribute numbers. A row with the flag 1 has CUDA's numbers instead.
      enum Attribute : std::uint8_t { kLinkWidth = 8, kGeneration = 9 };
      const auto device = trace_.devices.find(row.i32(1));
      const std::uint32_t attribute = word_at(row.bytes(2), 0);
      const std::uint32_t value = word_at(row.bytes(3), 0);
      if (row.integer(0) != 0 || device == trace_.devices.end() || value == 0) return true;
      if (attribute == kLinkWidth) device->second.set(fact::pcie_width, value);
      if (attribute == kGeneration) {
        device->second.set(fact::pcie_generation, value);
        device->second.set(fact::link, "pcie");
      }
      return true;
    });
  }

  // The file does not say which options were on. An empty table means that nothing happened only if nvprof collects
  // that table by default, and nothing else in the file contradicts it.
  void set_sources() {
    const auto has_rows = [&](const char* kind) {
      return tables_.has_rows(std::string("CUPTI_ACTIVITY_KIND_") + kind);
    };
    const bool calls = has_rows("RUNTIME") || has_rows("DRIVER");
    const bool cuda = calls || has_rows("MEMCPY") || has_rows("CONCURRENT_KERNEL") || has_rows("KERNEL");
    set_collected(trace_, Source::copies, cuda);
    set_collected(trace_, Source::kernels, cuda);
    set_collected(trace_, Source::api_calls, calls);
    set_collected(trace_, Source::nvtx, cuda);
    set_collected(trace_, Source::allocations, has_rows("MEMORY"));
    const bool no_managed_memory = calls && !allocates_managed_ && counters_.empty();
    set_collected(trace_, Source::um_migrations, no_managed_memory || !counters_.empty());
    for (const auto& [source, kind] : {std::pair{Source::um_gpu_faults, UmKind::gpu_fault},
                                       {Source::um_cpu_faults, UmKind::cpu_fault},
                                       {Source::um_thrashing, UmKind::thrashing},
                                       {Source::um_throttling, UmKind::throttling},
                                       {Source::um_remote_maps, UmKind::remote_map}}) {
      set_collected(trace_, source, no_managed_memory || counters_.contains(kind));
    }
  }

  Tables& tables_;
  Import& import_;
  Trace& trace_;
  CuptiTables cupti_;
  std::set<UmKind> counters_;
  bool allocates_managed_ = false;
};

}  // namespace

Import read_nvprof(Tables& tables) {
  Import import(Format::nvprof, Import::Zero::first_record);
  import.set_epoch(0);
  NvprofReader(tables, import).read();
  return import;
}

}  // namespace memtoll::read
