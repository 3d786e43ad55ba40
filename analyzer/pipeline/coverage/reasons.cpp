#include <fmt/core.h>

#include <algorithm>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "analyzer/trace/filter.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

struct ReasonWords {
  std::string_view name;
  std::string_view reason;
  std::string_view next_step;
  bool versions_matter = false;
};

constexpr ReasonWords kReasons[] = {
    {reason::cuda_never_started, "No process of the command was seen to start CUDA, which is when the agent loads.",
     "Check that the program reached its GPU code and did not fall back to the CPU. If it hands the work to another "
     "machine, a container or a running server, start that process under `memtoll run`."},
    {reason::agent_not_visible, "The agent's path is not visible inside the container, so CUDA could not load it.",
     "Mount memtoll's folder and the output folder in the container, and put `memtoll run` inside it."},
    {reason::agent_not_loaded, "The process used the GPU and was told to load the agent, but did not load it.",
     "Run `memtoll doctor` in the same place. The agent may need a newer C library than the one there, or the program "
     "may remove CUDA_INJECTION64_PATH before it starts CUDA."},
    {reason::environment_cleared, "The environment was cleared or changed on the way to this process.",
     "Pass CUDA_INJECTION64_PATH, NVTX_INJECTION64_PATH and MEMTOLL_OUTPUT on to it, or put `memtoll run` directly "
     "before its own command."},
    {reason::output_not_writable, "The output folder is not writable for this process.",
     "Give `memtoll run -o` a folder that it can write to, on a disk with free space. In a container, mount that "
     "folder at the same path."},
    {reason::cupti_missing, "The agent found no CUPTI, the NVIDIA library that it records through.",
     "Install CUPTI (part of the CUDA toolkit, and packaged for pip and conda), or set MEMTOLL_CUPTI to the path of a "
     "libcupti.so.",
     true},
    {reason::cupti_too_old, "The CUPTI library is too old: memtoll needs that of CUDA 12 or later.",
     "Install a newer CUPTI, and set MEMTOLL_CUPTI to its path.", true},
    {reason::cupti_driver_mismatch, "The CUPTI library does not fit the driver.",
     "Set MEMTOLL_CUPTI to a CUPTI no newer than the CUDA version that nvidia-smi shows, or update the driver.", true},
    {reason::cupti_in_use, "Another profiler holds CUPTI, which serves one at a time.",
     "Run without the other one, such as torch.profiler, Nsight or a monitoring library."},
    {reason::cupti_failed, "CUPTI returned an error.", "Run `memtoll doctor`, which tests CUPTI against this driver.",
     true},
    {reason::needs_privilege, "The driver allows this only to administrators.",
     "Ask an administrator to load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or run as root."},
    {reason::paused, "Recording was paused for the whole run.",
     "Start it while the program runs, with `memtoll start` on the output folder, or record from the beginning."},
    {reason::um_platform, "CUPTI has no unified-memory counters on this platform.",
     "Record on x86-64 Linux to see them. Here, compare the kernels' times with and without a prefetch."},
    {reason::um_device, "CUPTI has no unified-memory counters for this GPU.",
     "Record on another GPU to see them. Here, compare the kernels' times with and without a prefetch."},
    {reason::um_no_peer_access,
     "CUPTI refuses unified-memory counters when two of the visible GPUs have no peer access to each other.",
     "Set CUDA_VISIBLE_DEVICES to one GPU, or to GPUs that `nvidia-smi topo -p2p r` shows as OK."},
    {reason::um_mps, "CUPTI refuses unified-memory counters under MPS, the Multi-Process Service.",
     "Record one run with MPS turned off."},
    {reason::virtual_gpu, "This is a virtual GPU, and its host does not allow this to be profiled.",
     "Ask the host's administrator to enable profiling and unified memory for the vGPU, or use a whole GPU."},
    {reason::confidential_computing, "The GPU is in confidential-computing mode, which forbids this.",
     "Record one run with that mode off, or in its developer-tools setting."},
    {reason::faults_not_counted,
     "This kernel or sandbox does not count page faults, so a copy that they slow down looks like any pageable copy.",
     "Record outside the sandbox (gVisor is one such), or time the same copy twice: faults slow only the first."},
    {reason::sampling_refused, "This system did not let the agent see what threads do between CUDA calls.",
     "Record outside the sandbox, or let it use /proc, close_range and process_vm_readv on the process itself."},
    {reason::nvtx_not_injected, "NVTX did not load the agent.",
     "Set NVTX_INJECTION64_PATH to the path of libmemtoll.so before the program starts. For a block of Python, it is "
     "enough to import PyTorch, CuPy or nvtx before the block, and to make no NVTX call until then."},
    {reason::no_subscription,
     "CUPTI gave records but no callbacks, as it does after another profiler has used it. The calls behind the copies "
     "can then be missing too.",
     "Record a run in which no other profiler starts."},
    {reason::turned_off, "A setting turned this off.", "Record again without that setting."},
    {kFilteredOut, "The filters leave nothing of this process.", "Widen the filters, or give none."},
    {reason::not_in_format, "This file's format has no place for them.",
     "Record the program with `memtoll run` to see them."},
    {reason::not_collected, "The recorder did not collect this.",
     "Record again with it turned on, or with `memtoll run`."},
};

constexpr ReasonWords kUnknownReason{
    {}, "The recorder gave a reason that this memtoll does not know.", "Update memtoll."};
constexpr ReasonWords kWsl{
    reason::um_platform,
    "WSL has no full unified memory: pages do not move on demand there, and CUPTI has no counters "
    "for them.",
    "Record on native Linux to see them."};

std::string versions(const Facts& facts) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("{} {} {}", text.empty() ? "" : ",", label, value);
  };
  add("driver", facts.text(fact::driver_version));
  if (const auto cuda = facts.number(fact::cuda_driver_version)) {
    add("for CUDA", fmt::format("{}.{}", *cuda / 1000, *cuda % 1000 / 10));
  }
  add("CUPTI API version", facts.text(fact::cupti_version));
  add("CUPTI at", facts.text(fact::cupti_path));
  if (facts.number(fact::wsl) == 1) add("under", "WSL");
  return text.empty() ? text : " Found:" + text + ".";
}

}  // namespace

NotSeen describe_reason(const SourceStatus& status, const Facts& facts) {
  const ReasonWords* words = std::ranges::find(kReasons, status.reason, &ReasonWords::name);
  if (words == std::end(kReasons)) words = &kUnknownReason;
  const bool unsupported = status.reason == reason::um_platform || status.reason == reason::um_device;
  if (unsupported && facts.number(fact::wsl) == 1) words = &kWsl;

  std::string detail = status.detail;
  if (words == &kUnknownReason) detail.insert(0, status.reason + (detail.empty() ? "" : ": "));
  return {.code = status.reason,
          .reason = with_detail(words->reason, detail) + (words->versions_matter ? versions(facts) : ""),
          .next_step = std::string(words->next_step)};
}

}  // namespace memtoll::coverage
