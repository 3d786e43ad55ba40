#include "cupti/unified_memory.hpp"

#include <array>
#include <bitset>
#include <vector>

#include "memtoll/events.hpp"
#include "memtoll/reasons.hpp"

namespace memtoll::agent {
namespace {

// The order is that of UmKind. Migrations between GPUs have no Source of their own, because a machine with one GPU may
// refuse that counter.
constexpr std::array kSources{Source::um_migrations, Source::um_migrations, Source::um_cpu_faults,
                              Source::um_gpu_faults, Source::um_thrashing,  Source::um_throttling,
                              Source::um_remote_maps};
constexpr std::size_t kKinds = static_cast<std::size_t>(UmKind::dtod);
using Kinds = std::bitset<kKinds>;
using Answers = std::array<CUptiResult, kKinds>;
constexpr Kinds kMigrations{0b11};

// The scope and the device are deprecated. These are the values that NVIDIA's sample passes.
CUptiResult configure(const Cupti& cupti, Kinds kinds) {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> configs;
  for (std::size_t index = 0; index < kKinds; ++index) {
    if (!kinds[index]) continue;
    configs.push_back({.scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE,
                       .kind = static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(index + 1),
                       .deviceId = 0,
                       .enable = 1});
  }
  return cupti.configure_um(configs.data(), configs.size());
}

// Tries to enable `kinds`, and stores CUPTI's result for each in `answers`. Returns whether they are now enabled.
bool start(const Cupti& cupti, Kinds kinds, Answers& answers) {
  if (kinds.none()) return false;
  CUptiResult result = configure(cupti, kinds);
  if (result == CUPTI_SUCCESS) result = cupti.enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  for (std::size_t index = 0; index < kKinds; ++index) {
    if (kinds[index]) answers[index] = result;
  }
  return result == CUPTI_SUCCESS;
}

// CUPTI does not say which kind it refused. So ask for each alone, and as a last resort keep just the migrations.
void start_fewer(const Cupti& cupti, Answers& answers) {
  Kinds accepted;
  for (std::size_t index = 0; index < kKinds; ++index) {
    answers[index] = configure(cupti, Kinds().set(index));
    accepted[index] = answers[index] == CUPTI_SUCCESS;
  }
  if (!start(cupti, accepted, answers)) start(cupti, accepted & kMigrations, answers);
}

std::string_view um_reason_for(CUptiResult result) {
  constexpr int kWslNotSupported = 45;  // Early headers of CUPTI 12 have no name for it.
  const bool platform = result == CUPTI_ERROR_NOT_SUPPORTED || result == kWslNotSupported;
  return platform ? reason::um_platform : reason_for(result);
}

}  // namespace

UnifiedMemoryCounters::UnifiedMemoryCounters(const Cupti& cupti, Metadata& metadata)
    : cupti_(cupti), metadata_(metadata) {
  for (const Source source : kSources) {
    metadata.not_recorded(source, reason::cuda_never_started, "the CUDA driver did not finish starting");
  }
}

void UnifiedMemoryCounters::try_enable() {
  if (!taken_.exchange(true) && !enable()) taken_ = false;
}

void UnifiedMemoryCounters::resume() {
  if (taken_ && cupti_.enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) != CUPTI_SUCCESS) taken_ = false;
  try_enable();
}

void UnifiedMemoryCounters::disable() {
  if (taken_) cupti_.disable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  taken_ = false;
}

bool UnifiedMemoryCounters::enable() {
  Answers answers{};
  const bool all = start(cupti_, Kinds().set(), answers);
  const bool ready = answers.front() != CUPTI_ERROR_NOT_READY;
  if (!all && ready) start_fewer(cupti_, answers);
  // Migrations count as recorded only if both directions are.
  if (answers[1] == CUPTI_SUCCESS) answers[1] = answers[0];
  for (std::size_t index = 1; index < kSources.size(); ++index) {
    const CUptiResult answer = answers[index];
    answer == CUPTI_SUCCESS ? metadata_.recorded(kSources[index])
                            : metadata_.not_recorded(kSources[index], um_reason_for(answer), cupti_.describe(answer));
  }
  return ready;
}

}  // namespace memtoll::agent
