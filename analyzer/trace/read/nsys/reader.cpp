// Reads the SQLite export of Nsight Systems. Tables without rows are mostly absent, and columns differ by version.
#include "analyzer/trace/read/nsys/chains.hpp"
#include "analyzer/trace/read/nsys/metadata.hpp"
#include "analyzer/trace/read/readers.hpp"
#include "memtoll/api.hpp"

namespace memtoll::read {
namespace {

enum NvtxType : std::uint8_t { kMark = 34, kPushPop = 59, kStartEnd = 60, kDomainCreate = 75 };

class NsysReader {
 public:
  NsysReader(Tables& tables, Import& import)
      : tables_(tables), import_(import), cupti_(tables, import, Format::nsys), chains_(tables, cupti_) {}

  void read() {
    read_calls();
    cupti_.read_gpu_work();
    read_faults();
    read_allocations();
    read_nvtx();
    if (import_.traces().empty()) import_.trace(0);
    read_nsys_facts(tables_, cupti_, import_);
    read_nsys_sources(tables_, cupti_, import_);
    tables_.report_bad_rows(import_.traces().begin()->second);
  }

 private:
  void read_calls() {
    constexpr std::string_view kColumns = "start end globalTid correlationId nameId callchainId? returnValue?";
    tables_.scan("CUPTI_ACTIVITY_KIND_RUNTIME", kColumns, [&](Row& row) {
      const ProcessKey process = process_of(row.u64(2));
      Call call{.id = row.u32(3), .start = row.time(0), .end = row.time(1), .thread = low_id(row.u64(2))};
      call.result = row.i32(6);
      const std::string& name = cupti_.string(row.u64(4));
      const std::uint64_t chain = row.u64(5);
      if (!row.valid() || name.empty()) return false;
      Trace& trace = import_.trace(process);
      call.api = trace.intern(plain_api_name(name));
      if (!row.is_null(5)) call.stack = chains_.stack(trace, chain);
      import_.add(process, call);
      return true;
    });
  }

  void read_faults() {
    constexpr std::string_view kGpu = "start end globalPid address numberOfPageFaults deviceId faultAccessType?";
    tables_.scan("CUDA_UM_GPU_PAGE_FAULT_EVENTS", kGpu, [&](Row& row) {
      const ProcessKey process = process_of(row.u64(2));
      const UmEvent fault{row.time(0), row.time(1), row.u64(3), row.u64(4),
                          row.i32(5),  kCpu,        row.u32(6), UmKind::gpu_fault};
      if (row.valid()) import_.add(process, fault);
      return row.valid();
    });
    constexpr std::string_view kCpuColumns =
        "start globalPid address originalFaultPc? CpuInstruction? module? unresolvedFaultPc?";
    tables_.scan("CUDA_UM_CPU_PAGE_FAULT_EVENTS", kCpuColumns, [&](Row& row) {
      const ProcessKey process = process_of(row.u64(1));
      const std::uint64_t code = row.u64(3) != 0 ? row.u64(3) : row.u64(4);  // The function, if the address is unknown.
      const UmEvent fault{.start = row.time(0), .address = row.u64(2), .value = code, .kind = UmKind::cpu_fault};
      if (!row.valid()) return false;
      import_.add(process, fault);
      Trace& trace = import_.trace(process);
      if (!row.is_null(4) && !trace.code.contains(code)) {
        trace.code[code] = chains_.place(trace, row.u64(4), row.u64(5), row.u64(3), row.u64(6) != 0);
      }
      return true;
    });
  }

  void read_allocations() {
    constexpr std::string_view kColumns =
        "start correlationId? address bytes deviceId memKind memoryOperationType globalPid";
    tables_.scan("CUDA_GPU_MEMORY_USAGE_EVENTS", kColumns, [&](Row& row) {
      const Allocation allocation{
          row.time(0), row.u32(1), row.u64(2), row.u64(3), row.i32(4), cupti_.memory_kind(row, 5), row.u64(6) == 1};
      const ProcessKey process = process_of(row.u64(7));
      if (!row.valid()) return false;
      import_.add(process, allocation);
      import_.add(process, CallDetail{allocation.call, allocation.address, allocation.bytes});
      return true;
    });
  }

  void read_nvtx() {
    constexpr std::string_view kColumns = "eventType globalTid domainId? text textId? start end";
    const auto name = [&](Row& row) {
      return row.is_null(3) ? std::string_view(cupti_.string(row.u64(4))) : row.text(3);
    };
    std::map<std::pair<ProcessKey, std::uint64_t>, std::string> domains;
    tables_.scan("NVTX_EVENTS", kColumns, [&](Row& row) {
      if (row.integer(0) == kDomainCreate)
        domains[{process_of(row.u64(1)), row.u64(2)}] = name(row).substr(0, limit::kLabelBytes);
      return true;
    });
    tables_.scan("NVTX_EVENTS", kColumns, [&](Row& row) {
      const std::int64_t type = row.integer(0);
      if (type != kMark && type != kPushPop && type != kStartEnd) return row.valid();
      const ProcessKey process = process_of(row.u64(1));
      const auto domain = domains.find({process, row.u64(2)});
      Range range{.start = row.time(5), .end = row.time(type == kMark ? 5 : 6), .thread = low_id(row.u64(1))};
      range.kind = type == kMark ? RangeKind::mark : type == kPushPop ? RangeKind::push_pop : RangeKind::start_end;
      if (!row.valid()) return false;
      Trace& trace = import_.trace(process);
      range.name = trace.intern(name(row));
      if (domain != domains.end()) range.domain = trace.intern(domain->second);
      import_.add(process, range);
      return true;
    });
  }

  Tables& tables_;
  Import& import_;
  CuptiTables cupti_;
  Chains chains_;
};

}  // namespace

Import read_nsys(Tables& tables) {
  Import import(Format::nsys, Import::Zero::own);
  NsysReader(tables, import).read();
  return import;
}

}  // namespace memtoll::read
