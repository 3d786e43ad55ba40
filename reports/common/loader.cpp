#include "reports/common/loader.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <string_view>

namespace memtoll {
namespace {

constexpr std::uint64_t kAssumedWorkers = 2;
constexpr std::uint64_t kBatchesOfAWorker = 2;  // The default prefetch_factor.
constexpr std::uint64_t kLargestBlock = std::uint64_t{1} << 40;
constexpr std::uint64_t kMostTensorsInABatch = 4;

// A worker hands over each tensor in a file named /dev/shm/torch_PID_RANDOM_COUNT. Returns the PID, or nothing.
std::string_view worker_of(std::string_view file) {
  constexpr std::string_view kShared = "/dev/shm/torch_";
  if (!file.starts_with(kShared)) return {};
  file.remove_prefix(kShared.size());
  return file.substr(0, file.find('_'));
}

struct Round {
  std::uint64_t workers = 0;
  std::uint64_t tensors = 1;  // In each batch.
};

// Workers deliver their batches in turn, so the first round shows all of them. Later epochs may start new ones.
Round first_round(const Trace& trace) {
  std::set<std::string_view> workers;
  std::string_view last;
  std::uint64_t tensors = 0;
  bool complete = false;
  trace.paging.for_each([&](const HostPaging& paging) {
    const std::string_view worker = complete ? "" : worker_of(trace.name(paging.file));
    if (worker.empty()) return;
    complete = worker != last && !workers.insert(worker).second;
    last = worker;
    if (!complete) ++tensors;
  });
  if (complete) return {workers.size(), tensors / workers.size()};
  // No worker came back after another: either the recording is short, or each epoch had just one.
  return {tensors > kMostTensorsInABatch * workers.size() ? 1 : workers.size()};
}

}  // namespace

BatchesInFlight batches_in_flight(const RuleInput& input, const SiteCalls& site_calls) {
  const Round round = site_calls.sums.paging.file == 0 ? Round{} : first_round(input.trace);
  const std::uint64_t workers = round.workers > 0 ? round.workers : kAssumedWorkers;
  const std::uint64_t batches = workers * kBatchesOfAWorker;
  // PyTorch rounds each pinned block up to a power of two.
  const std::uint64_t block = std::bit_ceil(std::min(site_calls.sums.mean_bytes(), kLargestBlock));
  // The other tensors of a batch may be sent from other lines.
  const std::uint64_t steps = input.timeline.phases.loops.size() > site_calls.lead->loop
                                  ? input.timeline.phases.loops[site_calls.lead->loop].steps
                                  : site_calls.sums.count;
  const std::uint64_t tensors =
      std::clamp<std::uint64_t>((site_calls.sums.count + steps / 2) / steps, 1, round.tensors);
  return {workers, round.workers > 0, batches, batches * tensors * block};
}

}  // namespace memtoll
