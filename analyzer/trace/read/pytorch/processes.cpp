#include "analyzer/trace/read/pytorch/processes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/read/json/values.hpp"
#include "analyzer/trace/read/limits.hpp"

namespace memtoll::read {
namespace {

constexpr std::size_t kMostPids = 16 * limit::kProcesses;  // Each process adds a pid for each of its GPUs.

// What a merging tool has put before the number, as in "[TP03] 4711".
std::string_view label_of(std::string_view pid) { return pid.substr(0, pid.find_last_not_of("0123456789") + 1); }

}  // namespace

ReadError inseparable(std::string_view why) {
  return ReadError(
      fmt::format("seems to hold the merged traces of several processes, which cannot be told apart: {}. Give memtoll "
                  "each rank's own file.",
                  why));
}

PidIndex Processes::index_of(std::string_view text) {
  text = text.substr(0, limit::kLabelBytes);
  if (latest_ < pids_.size() && pids_[latest_].text == text) return latest_;
  if (const auto found = indexes_.find(text); found != indexes_.end()) return latest_ = found->second;
  if (pids_.size() == kMostPids) {
    throw ReadError(fmt::format("holds more than {} processes, which is memtoll's limit.", limit::kProcesses));
  }
  latest_ = static_cast<PidIndex>(pids_.size());
  indexes_.emplace(text, latest_);
  pids_.emplace_back().text = text;
  return latest_;
}

PidIndex Processes::add_host_event(const TraceEvent& event) {
  const PidIndex index = index_of(event.pid);
  if (event.category == Category::python) return index;  // The frames of idle threads have the pid 0.
  Pid& pid = pids_[index];
  if (!pid.has_calls && !pid.has_operators) {
    pid.first = events_;
    pid.gpu_before_first = gpu_events_;
    hosts_.push_back(index);
  }
  pid.last = events_++;
  pid.gpu_before_last = gpu_events_;
  (event.category == Category::call ? pid.has_calls : pid.has_operators) = true;
  if (event.category == Category::call && !event.args.rank.empty()) pid.rank = scaled_integer(event.args.rank);
  if (!pid.rank && event.args.process_group == "default_pg") pid.rank = scaled_integer(event.args.rank_in_group);
  return index;
}

PidIndex Processes::add_gpu_event(const TraceEvent& event) {
  const PidIndex index = index_of(event.pid);
  pids_[index].has_gpu_events = true;
  ++gpu_events_;
  return index;
}

void Processes::add_session(Ns start, Ns end) {
  ++sessions_;
  latest_session_start_ = std::max(latest_session_start_, start);
  earliest_session_end_ = std::min(earliest_session_end_, end);
}

void Processes::settle() {
  // If only one pid has calls, and it has no operators, then the operators under other pids belong to the same process.
  const auto has_calls = [&](PidIndex pid) { return pids_[pid].has_calls; };
  if (std::ranges::count_if(hosts_, has_calls) == 1 && !pids_[*std::ranges::find_if(hosts_, has_calls)].has_operators) {
    hosts_.resize(1);
  }
  if (sessions_ > count() && latest_session_start_ < earliest_session_end_) {
    throw inseparable("more profilers ran at once than there are pids with host events");
  }
  if (!merged()) return;
  for (ProcessIndex process = 0; process < count(); ++process) pids_[hosts_[process]].process = process;
  find_named_processes();
  find_layout();
}

// Some tools give all events of a rank the same pid, and others put the same label before each of its pids.
void Processes::find_named_processes() {
  std::map<std::string_view, ProcessIndex> by_label;
  for (ProcessIndex process = 0; process < count(); ++process) {
    const auto [entry, added] = by_label.try_emplace(label_of(pid_of(process)->text), process);
    if (!added) entry->second = kNoProcess;
  }
  pids_name_processes_ = true;
  for (Pid& pid : pids_) {
    const auto labelled = by_label.find(label_of(pid.text));
    pid.named_process = pid.process != kNoProcess || labelled == by_label.end() ? pid.process : labelled->second;
    // A GPU's number can equal a pid by chance, so pids are used for this only if they explain the whole file.
    if (pid.has_gpu_events && pid.named_process == kNoProcess) pids_name_processes_ = false;
  }
  for (const PidIndex host : hosts_) {
    const auto feeds = [&](const Pid& pid) { return pid.has_gpu_events && pid.named_process == pids_[host].process; };
    if (pids_name_processes_ && pids_[host].has_calls && std::ranges::none_of(pids_, feeds))
      pids_name_processes_ = false;
  }
}

void Processes::find_layout() {
  in_sequence_ = gpu_follows_host_ = gpu_precedes_host_ = true;
  for (ProcessIndex process = 0; process < count(); ++process) {
    const Pid& pid = *pid_of(process);
    const Pid* previous = process > 0 ? pid_of(process - 1) : nullptr;
    const Pid* next = process + 1 < count() ? pid_of(process + 1) : nullptr;
    if (next != nullptr && next->first < pid.last) in_sequence_ = false;
    if (!pid.has_calls) continue;
    gpu_follows_host_ &= pid.gpu_before_first < (next != nullptr ? next->gpu_before_first : gpu_events_);
    gpu_precedes_host_ &= pid.gpu_before_last > (previous != nullptr ? previous->gpu_before_last : 0);
  }
}

Processes::Candidates Processes::candidates(PidIndex pid, std::uint64_t position) const {
  const auto only = [](ProcessIndex process) { return Candidates{.first = process, .last = process}; };
  if (!merged()) return only(0);
  if (pids_name_processes_) return only(pids_[pid].named_process);
  Candidates any{.first = 0, .last = count() - 1, .group = pid};
  if (!in_sequence_) return any;
  const auto after =
      std::ranges::upper_bound(hosts_, position, {}, [&](PidIndex host) { return pids_[host].gpu_before_first; });
  const auto next = static_cast<ProcessIndex>(after - hosts_.begin());
  if (next > 0 && position < pid_of(next - 1)->gpu_before_last) return only(next - 1);
  // The event lies between the host events of two processes, or at one end of the file. In a file that is sorted by
  // pid, the events of all GPUs lie at one end.
  any.group = within(next, pid);
  if (next == 0) return gpu_precedes_host_ ? only(0) : any;
  if (next == count()) return gpu_follows_host_ ? only(next - 1) : any;
  if (!gpu_follows_host_ && !gpu_precedes_host_) return any;
  const ProcessIndex likely = pid_of(0)->gpu_before_first == 0 ? next - 1 : gpu_follows_host_ ? kNoProcess : next;
  return {.first = next - 1, .last = next, .likely = likely, .group = any.group};
}

}  // namespace memtoll::read
