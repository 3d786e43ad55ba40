#include "analyzer/model/host/helper_runs.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kLongestRun = 4096;

// PyTorch's threads wait for their own copies, and those of MPI and NCCL serve other ranks.
bool is_helper_stack(const Stack& stack) {
  const auto rules_it_out = [](const Frame& frame) {
    return frame.language != Language::native || sites::is_mpi(frame) || sites::is_nccl(frame) ||
           sites::framework_of(frame) == Framework::pytorch;
  };
  if (std::ranges::any_of(stack, rules_it_out)) return false;
  const std::vector<sites::Owner> owners = sites::owners_of(stack, false);
  const auto has = [&](sites::Owner owner) { return std::ranges::count(owners, owner) > 0; };
  return !has(sites::Owner::user) && (has(sites::Owner::framework) || has(sites::Owner::package));
}

}  // namespace

std::vector<bool> find_helper_stacks(const Trace& trace) {
  std::vector<bool> helpers;
  for (StackId id = 0; id < trace.stack_count(); ++id) {
    if (!is_helper_stack(trace.stack(id))) continue;
    helpers.resize(trace.stack_count());
    helpers[id] = true;
  }
  return helpers;
}

HelperRuns::HelperRuns(const Trace& trace, const std::vector<bool>& helper_stacks, Visit visit)
    : helper_stacks_(helper_stacks), visit_(std::move(visit)), traits_(trace) {}

bool HelperRuns::is_helpers(const Event& event) {
  const Call& call = event.call;
  if (!event.has_call() || event.background() || no_helpers_.contains(call.thread)) return false;
  const ApiRole role = traits_.of(call.api).role;
  const bool waits = is_synchronization(role);
  const bool helps = call.stack < helper_stacks_.size() && helper_stacks_[call.stack] && !waits &&
                     role != ApiRole::launch && role != ApiRole::graph_launch;
  if (!helps) no_helpers_.insert(call.thread);
  return helps;
}

bool HelperRuns::take(const Event& event) {
  if (run_.events.size() == kLongestRun) {
    end_run();
    run_.before = {};
  }
  if (is_helpers(event)) {
    run_.events.push_back(event);
    return true;
  }
  if (event.opens_call() && run_.before.id != 0 && event.call.thread == run_.before.thread) run_.after = event.call;
  end_run();
  run_.before = event.background() ? Call{} : event.call;
  return false;
}

void HelperRuns::end_run() {
  if (!run_.events.empty()) visit_(run_);
  run_.events.clear();
  run_.after.reset();
}

}  // namespace memtoll
