// The second half of Records: once the whole file is read, it hands each record to its process.
#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <utility>

#include "analyzer/trace/read/json/values.hpp"
#include "analyzer/trace/read/pytorch/copy_kinds.hpp"
#include "analyzer/trace/read/pytorch/records.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"

namespace memtoll::read {
namespace {

constexpr std::string_view kDigits = "0123456789";

// The pid itself, or the longest number in what a merging tool has made of it, such as "[TP03] 4711" or "4711_3".
std::optional<std::int64_t> pid_number(std::string_view text) {
  if (const std::optional<std::int64_t> number = scaled_integer(text)) return number;
  std::string_view longest;
  for (std::size_t at = 0; (at = text.find_first_of(kDigits, at)) != std::string_view::npos;) {
    const std::string_view digits = text.substr(at, text.find_first_not_of(kDigits, at) - at);
    if (digits.size() >= longest.size()) longest = digits;
    at += digits.size();
  }
  return scaled_integer(longest);
}

// From a label such as "python_rank3" or "Rank 3: CPU".
std::optional<std::int64_t> rank_in(std::string label) {
  std::ranges::transform(label, label.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::size_t word = label.find("rank");
  if (word == std::string::npos || (word > 0 && label[word - 1] >= 'a' && label[word - 1] <= 'z')) return std::nullopt;
  const std::size_t first = label.find_first_not_of(" _-=:", word + 4);
  if (first == std::string::npos) return std::nullopt;
  return scaled_integer(label.substr(first, label.find_first_not_of(kDigits, first) - first));
}

}  // namespace

void Records::finish() {
  add_pending({});
  processes_.settle();
  for (ProcessIndex process = 0; process < processes_.count(); ++process) {
    traces_.push_back(&import_.trace(key_of(process)));
  }
  seen_.resize(traces_.size());
  correlation_.finish([&](ProcessIndex process, const GpuEvent& event, CorrelatedCall* call) {
    event.category == Category::wait ? deliver_wait(process, event) : deliver_op(process, event, call);
  });
  deliver_calls();
  scopes_.for_each_stretch(processes_, traces_, [&](ProcessIndex process, const HostStretch& stretch) {
    import_.add(key_of(process), stretch);
    seen_[process].host = true;
  });
  ranges_.for_each([&](PidRange entry) {
    const ProcessIndex process = processes_.of_host(entry.pid);
    entry.range.name = name_in(process, entry.range.name);
    import_.add(key_of(process), entry.range);
  });
  for (ProcessIndex process = 0; process < processes_.count(); ++process) describe(process);
  traces_.front()->lose(loss::bad_rows, bad_events_, "Events have missing or senseless fields.");
  if (processes_.merged()) import_.traces().erase(kWholeFile);
}

NameId Records::name_in(ProcessIndex process, NameId name) {
  return processes_.merged() ? traces_[process]->intern(trace_.name(name)) : name;
}

void Records::deliver_calls() {
  constexpr Ns kRounding = 2 * kMicrosecond;         // Older traces have whole microseconds.
  std::unordered_map<std::uint64_t, Ns> busy_until;  // By thread.
  std::vector<Clashes> overlaps(processes_.count());
  scopes_.finish(processes_, traces_, [&](ProcessIndex process, Call call) {
    if (apis_[call.api].is_runtime) {
      const Ns previous_end = std::exchange(busy_until[within(process, call.thread)], call.end);
      overlaps[process].count(previous_end - kRounding > call.start);
    }
    call.api = name_in(process, call.api);
    import_.add(key_of(process), call);
    seen_[process].calls = true;
  });
  if (std::ranges::any_of(overlaps, &Clashes::show_a_merge))
    throw inseparable("calls with one pid and one thread run at the same time");
}

void Records::deliver_op(ProcessIndex process, const GpuEvent& event, CorrelatedCall* call) {
  Trace& trace = *traces_[process];
  GpuOp op{.call = event.call, .start = event.start, .end = event.end, .bytes = event.bytes, .shape = event.shape};
  const bool is_copy = event.category == Category::copy;
  // If a call's copy was done in pieces, the first piece is given the whole size, so that the total is right.
  if (op.bytes == kNoSize && call != nullptr && call->bytes != kNoSize) op.bytes = std::exchange(call->bytes, 0);
  if (op.bytes == kNoSize) {
    op.bytes = 0;
    if (is_copy) trace.lose(loss::copy_sizes, 1);
  }
  const bool call_has_direction = is_copy && call != nullptr && call->direction != Direction::unknown;
  if (processes_.merged() || call_has_direction) {
    Shape shape = trace_.shape(event.shape);
    shape.name = name_in(process, shape.name);
    if (call_has_direction && shape.direction == Direction::unknown) set_rocm_direction(shape, call->direction);
    op.shape = trace.intern(shape);
  }
  import_.add(key_of(process), op);
  seen_[process].gpu = true;
}

// The trace names the call that recorded an event, so that call's id serves as the event's handle.
void Records::deliver_wait(ProcessIndex process, const GpuEvent& event) {
  const CallId record = event.record_call;
  import_.add(key_of(process), CallDetail{.call = event.call, .address = record, .stream = event.stream});
  if (record == 0) return;
  import_.add(key_of(process), CallDetail{.call = record, .address = record, .stream = event.record_stream});
}

void Records::describe(ProcessIndex process) {
  Trace& trace = *traces_[process];
  if (const Processes::Pid* pid = processes_.pid_of(process)) {
    const std::string& name = process_names_[pid->text];
    if (processes_.merged()) {
      trace.facts = trace_.facts;
      trace.devices = trace_.devices;
      trace.facts.values.erase(std::string(fact::rank));  // The file's rank is that of just one of the merged traces.
      for (const std::optional<std::int64_t> rank : {rank_in(name), rank_in(pid->text), pid->rank}) {
        if (rank) trace.facts.set(fact::rank, *rank);
      }
    }
    if (const std::optional<std::int64_t> number = pid_number(pid->text)) trace.facts.set(fact::pid, *number);
    if (!name.empty()) trace.facts.set(fact::executable, name);
    trace.thread_names = thread_names_[pid->text];
  }
  // If there are calls but no GPU work, CUPTI gave the profiler no activity records, as when another tool is using
  // CUPTI.
  set_collected(trace, Source::copies, seen_[process].gpu);
  set_collected(trace, Source::kernels, seen_[process].gpu);
  set_collected(trace, Source::api_calls, seen_[process].calls);
  set_collected(trace, Source::stacks, saw_scopes_);
  set_collected(trace, Source::host_threads, saw_scopes_ || seen_[process].host);
  set_collected(trace, Source::nvtx, true);
}

}  // namespace memtoll::read
