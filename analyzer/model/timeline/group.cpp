#include "analyzer/model/timeline/group.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll {

Sums& Sums::operator+=(const Sums& other) {
  if (other.count == 0) return *this;
  span = count == 0 ? other.span : hull(span, other.span);
  count += other.count;
  calls += other.calls;
  blocking_calls += other.blocking_calls;
  lags += other.lags;
  bytes += other.bytes;
  largest = std::max(largest, other.largest);
  accumulate(own, other.own);
  accumulate(waited, other.waited);
  accumulate(queued, other.queued);
  accumulate(gpu, other.gpu);
  accumulate(computing, other.computing);
  accumulate(beside_kernels, other.beside_kernels);
  accumulate(beside_other_way, other.beside_other_way);
  if (other.paging.calls == 0) return *this;

  paging.calls += other.paging.calls;
  paging.bytes += other.paging.bytes;
  paging.minor_faults += other.paging.minor_faults;
  paging.major_faults += other.paging.major_faults;
  paging.disk_bytes += other.paging.disk_bytes;
  accumulate(paging.system, other.paging.system);
  accumulate(paging.off_cpu, other.paging.off_cpu);
  if (paging.file == 0) paging.mode = other.paging.mode;
  if (paging.file == 0) paging.file = other.paging.file;
  paging.anonymous = paging.anonymous || other.paging.anonymous;
  return *this;
}

bool is_collective(std::string_view kernel) {
  return kernel.starts_with("nccl") || kernel.starts_with("void nccl") || contains(kernel, "ncclKernel") ||
         contains(kernel, "ncclDevKernel");
}

}  // namespace memtoll
