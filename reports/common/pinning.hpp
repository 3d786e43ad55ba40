// The ways to move pageable copies to pinned memory, with the timeline edits and the advice for each.
#pragma once
#include "reports/common/advice.hpp"
#include "reports/common/site_calls.hpp"

namespace memtoll {

// The duration of a call that only queues a pinned copy.
inline constexpr double kAsyncCall = 3 * kMicrosecond;

inline constexpr Advice kPinUploads{
    .example = "pin_uploads",
    .fix = "Allocate the host buffer once, in pinned memory, and keep it.",
    .trap =
        "Pinning just before one copy costs more than it saves. Do not refill the buffer "
        "while an async copy still reads it."};
inline constexpr Advice kPinDownloads{
    .example = "pin_downloads",
    .fix = "Allocate the destination once, in pinned memory, and copy into it each time.",
    .trap = "Each copy overwrites the one before. After an async copy, wait for its stream before you read the buffer.",
    .edits_the_call = true};

enum class Pinning : std::uint8_t {
  in_place,           // The program's buffers are allocated pinned.
  one_buffer,         // One pinned buffer replaces buffers that are allocated anew for each copy.
  by_loader,          // PyTorch's DataLoader pins each batch on a thread of its own.
  staged,             // Data that is sent only once goes through a few pinned buffers, filled by several threads.
  read_into_buffers,  // On an integrated GPU, a file is read into pinned buffers, and not copied from its mapping.
};

// True of PyTorch uploads that feed a loop of kernels, from plain memory or from the shared memory of a worker.
bool feeds_a_training_loop(const RuleInput& input, const SiteCalls& site_calls);

// True of uploads that CUDA sees as pinned, because a library first copied the program's data into its own buffers.
inline bool is_staged_upload(const Timeline& timeline, const Group& group) {
  return group.direction == Direction::htod && group.host_memory == MemoryKind::pinned &&
         timeline.location(group).helper_wait != HelperWait::none;
}

// True where the host side maps a real file, and not shared memory.
bool comes_from_a_file(const RuleInput& input, const SiteCalls& site_calls);

// Chooses how to pin data that is already in memory.
Pinning pinning_for_resident_data(const RuleInput& input, const SiteCalls& site_calls);

// Sets the proposal's change, and its fix, price, trap and basis.
void propose_pinning(const RuleInput& input, const SiteCalls& site_calls, Pinning how, Proposal& proposal);

}  // namespace memtoll
