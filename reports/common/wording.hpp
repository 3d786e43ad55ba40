// Phrases that several rules need.
#pragma once
#include <string>

#include "analyzer/model/sites/purpose.hpp"
#include "analyzer/model/timeline/link.hpp"
#include "analyzer/model/timeline/rates.hpp"
#include "reports/common/site_calls.hpp"

namespace memtoll {

Framework framework_of(const RuleInput& input, const SiteCalls& site_calls);
sites::CallPurpose purpose_of(const RuleInput& input, const Group& group);
sites::Directives directives_of(const RuleInput& input, const Group& group);
LinkKind link_of(const RuleInput& input, const SiteCalls& site_calls);

// "2,500 copies of 2.00 MiB (4.88 GiB in all) from pageable memory to GPU 0"
std::string describe_copies(const SiteCalls& site_calls);

// "Pinned copies reach 51 GB/s in this run."
std::string describe_pinned_rate(const Rate& rate);

// "95%", or "48% to 95%" where some of the GPU's work has no times.
std::string format_busy_share(BusyShare busy);

// "The GPU was busy about 98% of that stretch, mostly copying 40.0 GiB: that volume sets the pace."
std::string describe_gpu_work(const Timeline& timeline, Interval span);

}  // namespace memtoll
