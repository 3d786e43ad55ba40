#include "memtoll/losses.hpp"

#include <algorithm>

#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/launcher.hpp"

namespace memtoll::coverage {
namespace {

// Which sources a loss can affect. `no_count` affects none: it loses only sizes or times.
enum class LossScope { everything, gpu_records, calls, host_faults, host_threads, stacks, nvtx, no_count };

struct LossWords {
  std::string_view name;
  LossScope scope;
  std::string_view what;
  std::string_view reason;
  std::string_view next_step;
};

constexpr std::string_view kFasterDisk =
    "Write to a faster, local disk with `memtoll run -o`, and leave the process a free CPU core.";

constexpr LossWords kLosses[] = {
    {loss::cupti_dropped, LossScope::gpu_records, "some GPU records",
     "CUPTI ran out of room and dropped them, so the totals are too low.",
     "Record a shorter part of the program, and leave the process a free CPU core."},
    {loss::gpu_records, LossScope::gpu_records, "some GPU records",
     "They came faster than they could be written. The agent discarded them rather than slow the program, so the "
     "totals are too low.",
     kFasterDisk},
    {loss::calls, LossScope::calls, "some CUDA calls",
     "They came faster than they could be written, and the agent discarded them. Their copies are counted, but not "
     "the time that the host waited for them.",
     kFasterDisk},
    {loss::nvtx_ranges, LossScope::nvtx, "some NVTX ranges",
     "They came faster than they could be written, and the agent discarded them. A finding may lack its range.",
     kFasterDisk},
    {loss::host_faults, LossScope::host_faults, "the page faults of some copies",
     "They came faster than they could be written, and the agent discarded them. Those copies may be blamed on "
     "pageable memory alone.",
     kFasterDisk},
    {loss::host_threads, LossScope::host_threads, "some host activity",
     "The samples came faster than they could be written, and the agent discarded them. Some of the GPU's idle time "
     "may lack its cause.",
     kFasterDisk},
    {loss::stacks, LossScope::stacks, "some call stacks",
     "Their calls were kept without them, so a finding may lack its line.", "Record a shorter part of the program."},
    {loss::write_failed, LossScope::everything, "some records",
     "They could not be written, and recording ended there. So the totals are too low.",
     "Free some space, or name another folder with `memtoll run -o`. If --max-size was the limit, raise it."},
    {loss::kept_open, LossScope::everything, "the newest records",
     "Another program kept the capture open, until its log had no more room within the size limit. The agent has "
     "written nothing since.",
     "Let that program end its transaction, or raise --max-size."},
    {loss::whole_graphs, LossScope::gpu_records, "the copies and kernels inside CUDA graphs",
     "Each launch of a graph was recorded as one piece of GPU work, which costs less.",
     "To see inside them, record without --whole-graphs."},
    {loss::held_back, LossScope::gpu_records, "the last GPU records",
     "CUPTI still held them behind unfinished GPU work when the recording ended.",
     "Synchronize the device before the program ends."},
    {loss::cupti_fatal, LossScope::gpu_records, "the rest of the run",
     "CUPTI met a fatal error and shut itself down, so the totals cover only the time before that.",
     "Run `memtoll doctor`, and try a newer CUPTI through MEMTOLL_CUPTI."},
    {loss::cupti_taken_over, LossScope::gpu_records, "part of the run",
     "Another profiler took CUPTI over and received the records, so the totals are too low.",
     "Run without the other one, such as torch.profiler."},
    {loss::cupti_contested, LossScope::gpu_records, "some GPU records",
     "memtoll resumed while another profiler was recording. That one lost its GPU records. memtoll lacks up to 0.2 s "
     "from when the other stopped, if it did.",
     "Let the other one, such as torch.profiler, finish before memtoll resumes."},
    {loss::no_subscription, LossScope::stacks, "the stacks and page faults of later calls",
     "Another profiler took CUPTI's callbacks while memtoll was paused, and kept them. The copies after that have "
     "their times, but no line and no host address. Before CUPTI 12.5 their calls are missing too.",
     "Record the part that you need lines for before the other profiler first starts."},
    {loss::evicted, LossScope::everything, "the oldest records",
     "They were removed to keep the capture within its size limit, so the totals cover the newest part of the run.",
     "Raise --max-size to keep more."},
    {loss::bad_rows, LossScope::everything, "some rows of the file", "They make no sense, and were skipped.",
     "The file may be damaged. Copy or record it again."},
    {loss::copy_sizes, LossScope::no_count, "the sizes of some copies",
     "The file does not give them. Those copies count as 0 bytes, so the totals of bytes are too low.",
     "Record with a newer release of the profiler."},
    {loss::bad_gpu_times, LossScope::no_count, "the times of some GPU operations",
     "They are missing, reversed or far from the host's clock. Those operations count in the totals, but in no saving.",
     "If they are many, record a shorter run or use a newer CUPTI."},
};

constexpr LossWords kUnknownLoss{{},
                                 LossScope::everything,
                                 "some records",
                                 "The recorder lost them for a reason that this memtoll does not know.",
                                 "Update memtoll."};

bool affects(LossScope scope, Source source) {
  switch (scope) {
    case LossScope::everything:
      return true;
    case LossScope::gpu_records:
      return source <= Source::kernels || source == Source::allocations || is_unified(source);
    case LossScope::calls:
      return source == Source::api_calls || source == Source::host_faults;
    case LossScope::host_faults:
      return source == Source::host_faults;
    case LossScope::host_threads:
      return source == Source::host_threads;
    case LossScope::stacks:
      return source == Source::stacks;
    case LossScope::nvtx:
      return source == Source::nvtx;
    case LossScope::no_count:
      break;
  }
  return false;
}

}  // namespace

NotSeen describe_loss(std::string_view name, const Loss& loss) {
  const LossWords* words = std::ranges::find(kLosses, name, &LossWords::name);
  std::string detail = loss.detail;
  if (words == std::end(kLosses)) {
    words = &kUnknownLoss;
    detail.insert(0, std::string(name) + (detail.empty() ? "" : ": "));
  }
  NotSeen entry{.what = std::string(words->what),
                .code = std::string(name),
                .reason = with_detail(words->reason, detail),
                .next_step = std::string(words->next_step),
                .lost = loss.count};
  if (loss.detail.find(launcher::kDescriptorClosed) != std::string::npos)
    entry.next_step = "If the program closes all its file descriptors, have it do so before it starts CUDA.";
  for (std::size_t index = 0; index < kCountOf<Source>; ++index) {
    if (affects(words->scope, static_cast<Source>(index))) entry.sources.push_back(static_cast<Source>(index));
  }
  return entry;
}

}  // namespace memtoll::coverage
