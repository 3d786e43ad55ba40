// Since CUPTI 12.0, these records have only gained fields at the end. So each kind is read through its oldest struct.
#include "cupti/decode.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "memtoll/facts.hpp"

namespace memtoll::agent {
namespace {

MemoryKind memory_kind(unsigned kind) {
  using enum MemoryKind;
  // The last two are a module's __device__ and __managed__ variables.
  static constexpr std::array kKinds{unknown, pageable, pinned, device, array, managed, device, managed};
  return kind < kKinds.size() ? kKinds[kind] : unknown;
}

Direction direction_of(unsigned copy_kind) {
  using enum Direction;
  static constexpr std::array kDirections{unknown, htod, dtoh, htod, dtoh, dtod, dtod, dtod, dtod, htoh, ptop};
  return copy_kind < kDirections.size() ? kDirections[copy_kind] : unknown;
}

template <class Record>
OpRecord operation(OpKind kind, const Record& record) {
  return {.shape = {.kind = kind,
                    .device = record.deviceId,
                    .context = record.contextId,
                    .stream = record.streamId,
                    .graph = record.graphId},
          .start = static_cast<Ns>(record.start),
          .end = static_cast<Ns>(record.end),
          .correlation = record.correlationId};
}

template <class Record>
OpRecord any_copy(const Record& record) {
  OpRecord op = operation(OpKind::copy, record);
  op.bytes = record.bytes;
  OpShape& shape = op.shape;
  shape.direction = direction_of(record.copyKind);
  shape.src = memory_kind(record.srcKind);
  shape.dst = memory_kind(record.dstKind);
  const auto device = static_cast<std::int32_t>(record.deviceId);
  shape.src_device = shape.direction == Direction::htod || shape.direction == Direction::htoh ? kCpu : device;
  shape.dst_device = shape.direction == Direction::dtoh || shape.direction == Direction::htoh ? kCpu : device;
  return op;
}

// One record can stand for a batch of copies, and then says "pinned" even if some were pageable. Since CUPTI 12.8, the
// number of copies is stored right after the fields of the old struct.
OpRecord copy(const CUpti_ActivityMemcpy5& record, std::uint32_t version) {
  OpRecord op = any_copy(record);
  std::uint64_t copies = 1;
  if (version >= kCupti12_8) std::memcpy(&copies, &record + 1, sizeof copies);
  for (MemoryKind* side : {&op.shape.src, &op.shape.dst}) {
    if (copies > 1 && (*side == MemoryKind::pinned || *side == MemoryKind::pageable)) *side = MemoryKind::unknown;
  }
  return op;
}

OpRecord peer_copy(const CUpti_ActivityMemcpyPtoP4& record) {
  OpRecord op = any_copy(record);
  op.shape.src_device = static_cast<std::int32_t>(record.srcDeviceId);
  op.shape.dst_device = static_cast<std::int32_t>(record.dstDeviceId);
  return op;
}

OpRecord fill(const CUpti_ActivityMemset4& record) {
  OpRecord op = operation(OpKind::memset, record);
  op.bytes = record.bytes;
  op.shape.dst = memory_kind(record.memoryKind);
  op.shape.src_device = op.shape.dst_device = static_cast<std::int32_t>(record.deviceId);
  return op;
}

OpRecord kernel(const CUpti_ActivityKernel9& record) {
  OpRecord op = operation(OpKind::kernel, record);
  op.name = record.name;
  op.shape.grid = {record.gridX, record.gridY, record.gridZ};
  op.shape.block = {record.blockX, record.blockY, record.blockZ};
  op.shape.registers = record.registersPerThread;
  op.shape.static_shared = record.staticSharedMemory;
  op.shape.dynamic_shared = record.dynamicSharedMemory;
  return op;
}

AllocationRecord allocation(const CUpti_ActivityMemory3& record) {
  return {.time = static_cast<Ns>(record.timestamp),
          .address = record.address,
          .bytes = record.bytes,
          .correlation = record.correlationId,
          .device = record.deviceId,
          .kind = memory_kind(record.memoryKind),
          .released = record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE};
}

// Fields that a kind does not use can hold anything.
UmRecord um_event(const CUpti_ActivityUnifiedMemoryCounter2& record) {
  using enum UmKind;
  const auto kind = static_cast<UmKind>(record.counterKind);
  const bool lasts = kind != cpu_fault && kind != thrashing && kind != remote_map && record.end > record.start;
  const bool has_src = kind != htod && kind != cpu_fault;
  const bool has_dst = kind == htod || kind == dtod || kind == remote_map;
  return {.kind = kind,
          .start = static_cast<Ns>(record.start),
          .duration = lasts && record.start != 0 ? static_cast<Ns>(record.end - record.start) : 0,
          .address = record.address,
          .value = kind != throttling ? record.value : 0,
          .src = has_src ? static_cast<std::int32_t>(record.srcId) : kCpu,
          .dst = has_dst ? static_cast<std::int32_t>(record.dstId) : kCpu,
          .flags = record.flags};
}

void add_call(const CUpti_ActivityAPI& record, const TracedApis* calls, GpuSink& sink) {
  const auto domain =
      record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
  const TracedApi* traced = calls != nullptr ? calls->find(domain, record.cbid) : nullptr;
  if (traced == nullptr || !traced->needs_record() || record.start == 0) return;
  sink.add(CallRecord{.start = static_cast<Ns>(record.start),
                      .end = static_cast<Ns>(record.end),
                      .api = &traced->api,
                      .correlation = record.correlationId,
                      .thread = record.threadId,
                      .result = static_cast<std::int32_t>(record.returnValue)});
}

bool is_known(CUpti_ActivityUnifiedMemoryCounterKind kind) {
  return kind >= static_cast<int>(UmKind::htod) && kind <= static_cast<int>(UmKind::dtod);
}

// Formats the UUID as nvidia-smi prints it.
std::string uuid_text(const CUuuid& uuid) {
  std::string text = "GPU";
  for (std::size_t index = 0; index < sizeof uuid.bytes; ++index) {
    if (index == 0 || (index >= 4 && index <= 10 && index % 2 == 0)) text += '-';
    std::array<char, 3> digits{};
    std::snprintf(digits.data(), digits.size(), "%02x", static_cast<unsigned char>(uuid.bytes[index]));
    text += digits.data();
  }
  return text;
}

void note_device(const CUpti_ActivityDevice4& record, Metadata& metadata) {
  if (record.isCudaVisible == 0) return;
  const auto device = static_cast<std::int32_t>(record.id);
  if (record.name != nullptr) metadata.device_fact(device, fact::name, record.name);
  metadata.device_fact(device, fact::uuid, uuid_text(CUuuid{record.uuid}));
  metadata.device_fact(device, fact::memory_bytes, static_cast<std::int64_t>(record.globalMemorySize));
  metadata.device_fact(device, fact::copy_engines, std::int64_t{record.numMemcpyEngines});
  metadata.device_fact(device, fact::multiprocessors, std::int64_t{record.numMultiprocessors});
  if (record.globalMemoryBandwidth == 0) return;
  metadata.device_fact(device, fact::memory_bandwidth, static_cast<std::int64_t>(record.globalMemoryBandwidth * 1000));
}

// The header of CUPTI 13 says that the client must free the device names. With an untested release the agent does not
// free them, which leaks only a few bytes.
bool hands_over_device_names(const Cupti& cupti) { return cupti.version >= kCupti13 && cupti.version < kCupti13_3; }

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

template <class Visit>
std::uint64_t for_each_record(const Cupti& cupti, const FullBuffer& buffer, Visit&& visit) {
  std::uint64_t count = 0;
  for (CUpti_Activity* record = nullptr;
       cupti.next_record(buffer.bytes.get(), buffer.size, &record) == CUPTI_SUCCESS;) {
    visit(*record);
    count += record->kind != CUPTI_ACTIVITY_KIND_DEVICE ? 1 : 0;
  }
  return count;
}

}  // namespace

void copy_names(const Cupti& cupti, FullBuffer& buffer, bool still_valid) {
  const auto replace = [&](auto& record) {
    const char* theirs = record.name;
    record.name = nullptr;
    if (theirs == nullptr || !still_valid) return;
    const auto [entry, added] = buffer.names.try_emplace(theirs, theirs);
    if (added) buffer.name_bytes += sizeof *entry + entry->second.size();
    record.name = entry->second.c_str();
  };
  for_each_record(cupti, buffer, [&](CUpti_Activity& record) {
    if (record.kind == CUPTI_ACTIVITY_KIND_KERNEL || record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      replace(reinterpret_cast<CUpti_ActivityKernel9&>(record));
    } else if (record.kind == CUPTI_ACTIVITY_KIND_DEVICE) {
      auto& device = reinterpret_cast<CUpti_ActivityDevice4&>(record);
      const char* theirs = device.name;
      replace(device);
      if (still_valid && hands_over_device_names(cupti)) std::free(const_cast<char*>(theirs));
    }
  });
}

Decoded decode(const Cupti& cupti, const FullBuffer& buffer, const TracedApis* calls, GpuSink& sink,
               Metadata& metadata) {
  Decoded decoded;
  // CUPTI 13 can go on reporting the kernels of graphs after it has been told to stop.
  const auto add_work = [&](const OpRecord& op) {
    if (buffer.within_pause && op.shape.graph != 0) return;
    decoded.whole_graphs += op.shape.kind == OpKind::graph ? 1 : 0;
    sink.add(op);
  };
  decoded.events = for_each_record(cupti, buffer, [&](const CUpti_Activity& record) {
    switch (record.kind) {
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sink.add(copy(as<CUpti_ActivityMemcpy5>(record), cupti.version));
      case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sink.add(peer_copy(as<CUpti_ActivityMemcpyPtoP4>(record)));
      case CUPTI_ACTIVITY_KIND_MEMSET:
        return sink.add(fill(as<CUpti_ActivityMemset4>(record)));
      case CUPTI_ACTIVITY_KIND_KERNEL:
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return add_work(kernel(as<CUpti_ActivityKernel9>(record)));
      case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        return add_work(operation(OpKind::graph, as<CUpti_ActivityGraphTrace>(record)));
      case CUPTI_ACTIVITY_KIND_MEMORY2:
        return sink.add(allocation(as<CUpti_ActivityMemory3>(record)));
      case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: {
        const auto& counter = as<CUpti_ActivityUnifiedMemoryCounter2>(record);
        ++decoded.um_events;
        if (is_known(counter.counterKind)) sink.add(um_event(counter));
        return;
      }
      case CUPTI_ACTIVITY_KIND_DEVICE:
        return note_device(as<CUpti_ActivityDevice4>(record), metadata);
      case CUPTI_ACTIVITY_KIND_RUNTIME:
      case CUPTI_ACTIVITY_KIND_DRIVER:
        return add_call(as<CUpti_ActivityAPI>(record), calls, sink);
      default:  // Another client has enabled it.
        return;
    }
  });
  return decoded;
}

std::uint64_t count_records(const Cupti& cupti, const FullBuffer& buffer) {
  return for_each_record(cupti, buffer, [](const CUpti_Activity& /*record*/) {});
}

}  // namespace memtoll::agent
