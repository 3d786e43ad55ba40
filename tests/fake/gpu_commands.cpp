// The script's CUDA calls, and the records that they leave.
#include <driver_types.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

#include "call.hpp"

namespace fake {
namespace {

std::uint8_t memory_kind(const std::string& word) {
  constexpr std::array kWords{"unknown", "pageable", "pinned", "device", "array", "managed", "symbol"};
  const auto* found = std::ranges::find(kWords, word);
  if (found == kWords.end()) fail("no kind of memory " + word);
  return found - kWords.begin();
}

// 0 for the host, 1 for the device, 2 for an array.
int place_of(std::uint8_t kind) {
  if (kind == CUPTI_ACTIVITY_MEMORY_KIND_ARRAY) return 2;
  return kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ? 0 : 1;
}

// Real memory for the host side of a copy, which the call touches page by page. It is unmapped as soon as the call
// returns.
class HostPages {
 public:
  // `mode` is as in /proc/self/maps, without the x: rwp, r-p, rws or r-s.
  HostPages(const std::string& kind, std::size_t size, const std::string& mode) : size_(kind.empty() ? 0 : size) {
    if (size_ == 0) return;
    const int file = kind.starts_with('/') ? open(kind.c_str(), mode == "rws" ? O_RDWR : O_RDONLY) : -1;
    const int access = mode.starts_with("rw") ? PROT_READ | PROT_WRITE : PROT_READ;
    void* pages = mmap(nullptr, size, access,
                       (mode.ends_with('s') ? MAP_SHARED : MAP_PRIVATE) | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (pages == MAP_FAILED) fail("cannot map " + kind);
    if (file >= 0) close(file);
    madvise(pages, size, MADV_NOHUGEPAGE);
    bytes_ = static_cast<char*>(pages);
    if (kind == "touched") touch(true);
  }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;
  ~HostPages() {
    if (size_ != 0) munmap(bytes_, size_);
  }

  __attribute__((no_sanitize("address", "thread"))) void touch(bool write) const {
    volatile char* bytes = bytes_;
    for (std::size_t place = 0; place < size_; place += 4096) {
      if (write) bytes[place] = 1;
      [[maybe_unused]] const char read = bytes[place];
    }
  }
  std::uint64_t address_or(std::uint64_t other) const {
    return size_ != 0 ? reinterpret_cast<std::uintptr_t>(bytes_) : other;
  }

 private:
  std::size_t size_;
  char* bytes_ = nullptr;
};

void copy(const Command& command) {
  Call call(command, "cudaMemcpy", "cuMemcpyAsync");
  const std::uint8_t src = memory_kind(command.text("src", "pageable"));
  const std::uint8_t dst = memory_kind(command.text("dst", "device"));
  const int from = place_of(src);
  const int to = place_of(dst);
  const HostPages pages(command.text("host"), command.number("mapped", call.values.bytes), command.text("mode", "rwp"));
  if (command.number("resident") != 0) pages.touch(false);
  const std::uint64_t host = pages.address_or(command.number("address", kHostAddress)) + command.number("offset");
  call.values.src = from == 0 ? host : kDeviceAddress;
  call.values.dst = to == 0 && from != 0 ? host : kDeviceAddress + 0x1000'0000;
  call.values.kind = command.text("kind") == "default" ? cudaMemcpyDefault : (from != 0 ? 2 : 0) + (to != 0 ? 1 : 0);

  constexpr std::uint8_t kCopyKinds[3][3] = {{9, 1, 3}, {2, 8, 7}, {4, 6, 5}};
  const CUpti_ActivityMemcpy6 plain{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                    .copyKind = kCopyKinds[from][to],
                                    .srcKind = src,
                                    .dstKind = dst,
                                    .bytes = call.values.bytes,
                                    .copyCount = command.number("batch", 1)};
  const CUpti_ActivityMemcpyPtoP4 peer{.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                       .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                       .srcKind = src,
                                       .dstKind = dst,
                                       .bytes = call.values.bytes,
                                       .srcDeviceId = static_cast<std::uint32_t>(command.number("device")),
                                       .dstDeviceId = static_cast<std::uint32_t>(command.number("peer"))};
  const bool between_gpus = command.options.contains("peer");
  const std::chrono::microseconds linger(command.number("linger_us"));
  const auto record = [&](const Work& work) {
    between_gpus ? emit(std::array{call.placed(peer, work)}.data()) : emit(std::array{call.placed(plain, work)}.data());
    std::this_thread::sleep_for(linger);
  };
  call.make(record, [&] { pages.touch(from != 0); });
}

void fill(const Command& command) {
  const Call call(command, "cudaMemsetAsync", "cuMemsetD8Async");
  const CUpti_ActivityMemset4 record{
      .kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = call.values.bytes, .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE};
  call.make([&](const Work& work) { emit(std::array{call.placed(record, work)}.data()); });
}

// CUPTI keeps one string for each kernel, until it is finalized.
std::mutex names_mutex;
auto& kernel_names = *new std::map<std::string, std::string>;

void finalize(const Command& /*command*/) {
  const std::lock_guard lock(names_mutex);
  for (auto& [name, given] : kernel_names) std::ranges::fill(given, '?');
  kernel_names.clear();
}

CUpti_ActivityKernel10 kernel_record(const Command& command) {
  const std::string name = command.text("name", "kernel");
  const std::lock_guard lock(names_mutex);
  CUpti_ActivityKernel10 record{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .registersPerThread = 32};
  record.name = kernel_names.try_emplace(name, name).first->second.c_str();
  record.gridX = static_cast<std::int32_t>(command.number("grid", 1));
  record.blockX = static_cast<std::int32_t>(command.number("block", 128));
  record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
  return record;
}

void kernel(const Command& command) {
  const Call call(command, "cudaLaunchKernel", "cuLaunchKernel");
  const CUpti_ActivityKernel10 record = kernel_record(command);
  const bool running = command.number("running") != 0;
  call.make([&](const Work& work) {
    emit(std::array{call.placed(record, running ? Work{work.correlation, 0, 0} : work)}.data(), !running);
  });
}

void graph(const Command& command) {
  const Call call(command, "cudaGraphLaunch", "cuGraphLaunch");
  CUpti_ActivityKernel10 node = kernel_record(command);
  CUpti_ActivityMemcpy6 upload{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                               .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                               .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                               .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                               .bytes = call.values.bytes,
                               .copyCount = 1};
  node.graphId = upload.graphId = 2;
  const std::uint64_t copies = command.number("copies");
  const std::uint64_t kernels = command.number("kernels", 1);
  const CUpti_ActivityGraphTrace2 whole{.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .graphId = node.graphId};
  if (command.number("stays_traced") != 0) driver().graphs_stay_traced = true;
  call.make([&](const Work& work) {
    driver().launched_graph = true;
    if (driver().whole_graphs) return emit(std::array{call.placed(whole, work)}.data());
    for (std::uint64_t made = 0; made < copies; ++made) emit(std::array{call.placed(upload, work)}.data());
    for (std::uint64_t made = 0; made < kernels; ++made) emit(std::array{call.placed(node, work)}.data());
  });
}

void allocation(const Command& command) {
  const std::string kind = command.text("kind", "device");
  const bool frees = command.verb == "free";
  const char* allocator = kind == "managed" ? "cudaMallocManaged" : "cudaMalloc";
  const Call call(command,
                  kind == "pinned" ? (frees ? "cudaFreeHost" : "cudaHostAlloc") : (frees ? "cudaFree" : allocator));
  call.make([&](const Work& work) {
    const CUpti_ActivityMemory4 record{.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                       .memoryOperationType = frees ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                                                    : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                                       .memoryKind = static_cast<CUpti_ActivityMemoryKind>(memory_kind(kind)),
                                       .correlationId = work.correlation,
                                       .address = call.values.address,
                                       .bytes = call.values.bytes,
                                       .timestamp = work.start,
                                       .deviceId = static_cast<std::uint32_t>(call.values.device)};
    emit(&record);
  });
}

// `at` is nanoseconds after the script's first such record.
void um(const Command& command) {
  static const std::uint64_t first = now();
  const std::uint64_t start = command.options.contains("at") ? first + command.number("at") : now();
  const CUpti_ActivityUnifiedMemoryCounter3 record{
      .kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
      .counterKind = static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(command.number("kind")),
      .value = command.number("value"),
      .start = start,
      .end = command.options.contains("ns") ? start + command.number("ns") : 0,
      .address = command.number("address", kDeviceAddress),
      .srcId = static_cast<std::uint32_t>(command.number("src")),
      .dstId = static_cast<std::uint32_t>(command.number("dst")),
      .flags = static_cast<std::uint32_t>(command.number("flags"))};
  emit(&record);
}

void fatal(const Command& /*command*/) {
  CUpti_StateData data{};
  data.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "no memory for records"};
  if (const CuptiHooks* cupti_hooks = driver().cupti_hooks) {
    cupti_hooks->callback(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    cupti_hooks->shut_down();
  }
}

}  // namespace

const Verbs& gpu_verbs() {
  static const Verbs& verbs = *new Verbs{
      {"init", [](const Command& /*command*/) {}},
      {"call", [](const Command& command) { Call(command, command.subject).make([](const Work& /*work*/) {}); }},
      {"drop", [](const Command& command) { driver().dropped_records += command.number("count", 1); }},
      {"copy", copy},
      {"memset", fill},
      {"kernel", kernel},
      {"graph", graph},
      {"malloc", allocation},
      {"free", allocation},
      {"um", um},
      {"fatal", fatal},
      {"finalize", finalize},
  };
  return verbs;
}

}  // namespace fake
