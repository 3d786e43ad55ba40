#include "reports/rule.hpp"

#include <algorithm>
#include <map>

#include "reports/common/explanation.hpp"

namespace memtoll {

// Each is defined in its own file under rules/. If two rules save the same on the same calls, the earlier is reported.
namespace rules {
Rule demand_paged_copy();
Rule staged_peer_copy();
Rule pageable_copy();
Rule sync_copy();
Rule small_copies();
Rule sync_readback();
Rule pin_churn();
Rule alloc_churn();
Rule needless_sync();
Rule no_overlap();
Rule vmm_contention();
Rule device_copy();
Rule slow_link();
Rule repeated_copy();
Rule input_wait();
Rule gpu_idle();
Rule uvm_fault_hotspot();
Rule uvm_thrashing();
Rule uvm_oversubscription();
Rule rare_stall();
}  // namespace rules

std::span<const Rule> all_rules() {
  static const std::vector<Rule> all{
      rules::demand_paged_copy(),
      rules::staged_peer_copy(),
      rules::pageable_copy(),
      rules::sync_copy(),
      rules::small_copies(),
      rules::sync_readback(),
      rules::pin_churn(),
      rules::alloc_churn(),
      rules::needless_sync(),
      rules::no_overlap(),
      rules::vmm_contention(),
      rules::device_copy(),
      rules::slow_link(),
      rules::repeated_copy(),
      rules::input_wait(),
      rules::gpu_idle(),
      rules::uvm_fault_hotspot(),
      rules::uvm_thrashing(),
      rules::uvm_oversubscription(),
      rules::rare_stall(),
  };
  return all;
}

RuleTraits traits_of_rule(std::string_view id) {
  const auto rule = std::ranges::find(all_rules(), id, &Rule::id);
  return rule == all_rules().end() ? RuleTraits() : rule->traits;
}

std::string_view explanation_of(std::string_view id) {
  static const std::map<std::string_view, std::string> pages = [] {
    std::map<std::string_view, std::string> all;
    for (const Rule& rule : all_rules()) all[rule.id] = explanation_for(rule.id, "");
    return all;
  }();
  const auto page = pages.find(id);
  return page == pages.end() ? std::string_view() : page->second;
}

}  // namespace memtoll
