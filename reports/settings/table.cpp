// To add a setting, add one entry to all_settings(), and a row to docs/reference/try.md. Name its source in a comment.
#include <cstdio>
#include <utility>

#include "memtoll/facts.hpp"
#include "reports/common/site_calls.hpp"
#include "reports/settings/settings.hpp"

namespace memtoll {
namespace {

bool has_detail(const SettingEvidence& seen, const char* key, const char* value) {
  const auto detail = seen.finding.details.find(key);
  return detail != seen.finding.details.end() && detail->second == Detail(std::string(value));
}

// The pages of a mapped file or of shared memory do not come from an allocator.
bool faults_in_fresh_memory(const SettingEvidence& seen) {
  return has_detail(seen, "limit", "faults") && !seen.finding.details.contains("file");
}

// Memory can be reused only if it is asked for again.
bool comes_again(const Finding& finding) { return finding.count >= kLoop && !(finding.phase && finding.once); }

// In the mode "always" a program has huge pages without asking, and in "never" it cannot have them.
bool may_ask_for_huge_pages(const SettingEvidence& seen) {
  return faults_in_fresh_memory(seen) && seen.machine.text(fact::huge_pages) == "madvise";
}

// The source of an upload may be another library's memory, but PyTorch allocates what it downloads into.
bool is_pytorch_download(const SettingEvidence& seen) {
  return seen.framework == Framework::pytorch && has_detail(seen, "direction", "DtoH");
}

// On ROCm, its allocator has other settings.
bool is_pytorch_on_cuda(const SettingEvidence& seen) {
  return seen.framework == Framework::pytorch && seen.machine.text(fact::platform).empty();
}

bool uses_numpy_arrays(const SettingEvidence& seen) {
  return seen.framework == Framework::cupy || seen.framework == Framework::numba || seen.framework == Framework::jax;
}

bool kernel_is_before(const SettingEvidence& seen, std::pair<int, int> release) {
  std::pair<int, int> own;
  return std::sscanf(seen.machine.text(fact::kernel).c_str(), "%3d.%3d", &own.first, &own.second) == 2 && own < release;
}

constexpr std::string_view kHugePageTrap =
    "Memory that is touched only here and there takes more room. On a machine whose memory is fragmented, a fault can "
    "wait while Linux clears room for a huge page.";

}  // namespace

std::span<const Setting> all_settings() {
  static const std::vector<Setting> settings{
      // glibc's manual, "Memory Allocation Tunables". A large block is otherwise mapped anew, and unmapped when freed.
      {.name = "keep-freed-memory",
       .variable = "GLIBC_TUNABLES",
       .value = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000",
       .effect = "makes malloc keep freed memory and reuse its pages",
       .trap = "Freed memory stays with the process, so a long job whose sizes vary can grow more than a short run "
               "shows.",
       .rules = {"demand-paged-copy"},
       .fits = [](const SettingEvidence& seen) { return faults_in_fresh_memory(seen) && comes_again(seen.finding); },
       .glibc_minor = 26},
      // PyTorch, c10/core/impl/alloc_cpu.cpp.
      {.name = "pytorch-huge-pages",
       .variable = "THP_MEM_ALLOC_ENABLE",
       .value = "1",
       .effect = "puts PyTorch's large CPU tensors on huge pages",
       .trap = kHugePageTrap,
       .rules = {"demand-paged-copy"},
       .fits =
           [](const SettingEvidence& seen) {
             return may_ask_for_huge_pages(seen) && seen.framework == Framework::pytorch;
           }},
      // glibc's manual again.
      {.name = "malloc-huge-pages",
       .variable = "GLIBC_TUNABLES",
       .value = "glibc.malloc.hugetlb=1",
       .effect = "makes malloc ask for huge pages from glibc 2.35 on",
       .trap = kHugePageTrap,
       .rules = {"demand-paged-copy"},
       .fits = [](const SettingEvidence& seen) { return may_ask_for_huge_pages(seen) && !is_pytorch_download(seen); },
       .glibc_minor = 35},
      // NumPy's reference, "Global Configuration Options". From Linux 4.6 on, this is its default.
      {.name = "numpy-huge-pages",
       .variable = "NUMPY_MADVISE_HUGEPAGE",
       .value = "1",
       .effect = "puts NumPy's large arrays on huge pages",
       .trap = kHugePageTrap,
       .rules = {"demand-paged-copy"},
       .fits =
           [](const SettingEvidence& seen) {
             return may_ask_for_huge_pages(seen) && uses_numpy_arrays(seen) && kernel_is_before(seen, {4, 6});
           }},
      // PyTorch's notes on CUDA semantics. Its cache frees memory unasked only when an allocation finds no room.
      {.name = "expandable-segments",
       .variable = "PYTORCH_CUDA_ALLOC_CONF",
       .value = "expandable_segments:True",
       .effect = "lets PyTorch's cache fit changing sizes without being emptied",
       .trap = "Some libraries that share GPU memory between processes, or register it for RDMA, fail on such memory.",
       .rules = {"alloc-churn", "needless-sync"},
       .fits =
           [](const SettingEvidence& seen) {
             return is_pytorch_on_cuda(seen) && has_detail(seen, "api", "cudaFree") &&
                    seen.finding.site.via != "empty_cache";
           }},
      // The same notes, and c10/cuda/CUDAAllocatorConfig.h for the number of threads.
      {.name = "parallel-pinning",
       .variable = "PYTORCH_CUDA_ALLOC_CONF",
       .value = "pinned_use_cuda_host_register:True,pinned_num_register_threads:8",
       .effect = "makes PyTorch fault pages in on several threads before it pins them",
       .trap = "Those threads compete with the data loader's workers for CPU cores.",
       .rules = {"pin-churn"},
       .fits =
           [](const SettingEvidence& seen) {
             return is_pytorch_on_cuda(seen) && has_detail(seen, "api", "cudaHostAlloc");
           }},
  };
  return settings;
}

}  // namespace memtoll
