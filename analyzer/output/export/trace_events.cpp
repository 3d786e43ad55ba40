#include "analyzer/output/export/trace_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>

#include "analyzer/base/text.hpp"
#include "analyzer/output/export/lanes.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::exporting {
namespace {

constexpr int kVersion = 1;

// Where the shared clock starts, since 1970. No event is earlier: Perfetto drops those with a negative time.
std::optional<Ns> shared_origin(const Slices& slices) {
  std::optional<Ns> first;
  for (const Process& process : slices.processes) {
    if (!process.origin) continue;
    const Ns start = *process.origin + process.earliest;
    first = std::min(first.value_or(start), start);
  }
  return first;
}

std::set<std::string> hosts_of(const Slices& slices) {
  std::set<std::string> hosts;
  for (const Process& process : slices.processes) hosts.insert(process.facts.text(fact::host));
  hosts.erase("");
  return hosts;
}

// Assigns unique process and thread ids. Real ids are kept where possible, but hosts and containers can repeat them,
// and a GPU's rows have none.
class Ids {
 public:
  std::int64_t process(std::int64_t wanted) { return claim(processes_, wanted); }
  std::int64_t thread(std::int64_t wanted) { return claim(threads_, wanted); }

 private:
  static constexpr std::int64_t kFirstMadeUp = 10'000'000;  // Linux's ids end at 2^22.

  std::int64_t claim(std::set<std::int64_t>& taken, std::int64_t wanted) {
    return wanted > 0 && wanted < kFirstMadeUp && taken.insert(wanted).second ? wanted : next_++;
  }

  std::set<std::int64_t> processes_;
  std::set<std::int64_t> threads_;
  std::int64_t next_ = kFirstMadeUp;
};

class TraceEventWriter {
 public:
  TraceEventWriter(const Slices& slices, const Write& write)
      : slices_(slices), write_(write), origin_(shared_origin(slices)), many_hosts_(hosts_of(slices).size() > 1) {}

  void write(const std::vector<std::string>& notes, std::atomic<std::uint64_t>& written) {
    // The reader of PyTorch's traces knows this file by its first key.
    out_ = fmt::format(R"({{"memtollExport":{{"version":{},"time_origin_ns":{},"notes":[)", kVersion,
                       origin_ ? fmt::format("\"{}\"", *origin_) : "null");
    for (const std::string& note : notes) out_ += (&note == notes.data() ? "" : ",") + json_string(note);
    out_ += "]},\n\"traceEvents\":[";
    decltype(Slices::all)::Cursor next(slices_.all);
    std::uint64_t count = 0;
    for (std::uint32_t index = 0; index < slices_.processes.size(); ++index) {
      begin_process(slices_.processes[index]);
      for (; !next.done() && next.peek().process == index; next.advance()) {
        draw(next.peek());
        written.store(++count, std::memory_order_relaxed);
      }
    }
    write_(out_ + "\n]}\n");
  }

 private:
  struct Rows {
    Lanes lanes;
    std::vector<std::string> addresses;  // The "pid" and "tid" of each lane.
    std::size_t position = 0;
  };

  void begin_event(std::string_view phase, std::string_view address) {
    constexpr std::size_t kBatchBytes = 64 << 10;
    if (out_.size() > kBatchBytes) {
      write_(out_);
      out_.clear();
    }
    out_.append(std::exchange(separator_, ",\n")).append(R"({"ph":")").append(phase).append("\",").append(address);
  }

  void describe(std::string_view address, std::string_view what, std::string_view key, std::string_view value) {
    begin_event("M", address);
    out_ += fmt::format(R"(,"name":"{}","args":{{"{}":{}}}}})", what, key, value);
  }

  void begin_process(const Process& process) {
    process_ = &process;
    shift_ = process.origin && origin_ ? *process.origin - *origin_ : -process.earliest;
    const std::optional<std::int64_t> real = process.facts.number(fact::pid);
    const std::optional<std::int64_t> rank = process.facts.number(fact::rank);
    pid_ = ids_.process(real.value_or(0));
    std::string name = process.name.empty() ? std::string(base_name(process.path)) : process.name;
    if (rank) name = fmt::format("Rank {}: {}", *rank, name);
    if (const std::string host = process.facts.text(fact::host); many_hosts_ && !host.empty()) name += " on " + host;
    if (real && *real != pid_) name += fmt::format(" (pid {})", *real);
    const std::string address = fmt::format(R"("pid":{0},"tid":{0})", pid_);
    describe(address, "process_name", "name", json_string(name));
    if (rank) describe(address, "process_sort_index", "sort_index", std::to_string(*rank));
    rows_.assign(process.tracks.size(), {});
    for (std::size_t at = 0; at < rows_.size(); ++at) rows_[process.track_order[at]].position = at;
  }

  const std::string& address_of(const Slice& slice) {
    constexpr std::size_t kLanesInOrder = 100;
    Rows& rows = rows_[slice.track];
    const Track& track = process_->tracks[slice.track];
    const bool may_hold = slice.category == Category::nvtx && track.thread != 0;
    const std::size_t lane = slice.instant ? 0 : rows.lanes.place(slice.start, slice.end, may_hold);
    if (lane == rows.addresses.size()) {
      const std::string& address = rows.addresses.emplace_back(
          fmt::format(R"("pid":{},"tid":{})", pid_, ids_.thread(lane == 0 ? track.thread : 0)));
      describe(address, "thread_name", "name",
               json_string(lane == 0 ? track.name : fmt::format("{}, lane {}", track.name, lane + 1)));
      describe(address, "thread_sort_index", "sort_index",
               std::to_string(rows.position * kLanesInOrder + std::min(lane, kLanesInOrder - 1)));
    }
    return rows.addresses[lane];
  }

  void number(std::uint64_t value, int base = 10) {
    std::array<char, std::numeric_limits<std::uint64_t>::digits10 + 1> digits{};
    out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value, base).ptr);
  }

  // Writes value / 1000 as a decimal, without the rounding of floating point.
  void thousandths(std::uint64_t value) {
    number(value / 1000);
    const std::size_t point = out_.size();
    number(1000 + value % 1000);
    out_[point] = '.';
  }

  void time(Ns time) {
    out_ += R"(,"ts":)";
    thousandths(static_cast<std::uint64_t>(time + shift_));
  }

  void arguments(const Slice& slice) {
    out_ += R"(,"args":{)";
    const auto member = [&](std::string_view start) { out_.append(out_.back() == '{' ? "" : ",").append(start); };
    if (slice.bytes != 0) {
      member(R"("bytes":)");
      number(slice.bytes);
    }
    if (slice.moves && slice.end > slice.start) {
      member(R"("gb_per_s":)");
      const auto duration = static_cast<std::uint64_t>(slice.end - slice.start);
      thousandths((slice.bytes * 1000 + duration / 2) / duration);
    }
    if (slice.faults != 0) {
      member(R"("faults":)");
      number(slice.faults);
    }
    if (slice.address != 0) {
      member(R"("address":"0x)");
      number(slice.address, 16);
      out_ += '"';
    }
    for (const TextId text : {slice.details, slice.site}) {
      if (text != 0) member(*slices_.texts[text]);
    }
    out_ += '}';
  }

  void draw(const Slice& slice) {
    const std::string& address = address_of(slice);
    begin_event(slice.instant ? "i" : "X", address);
    time(slice.start);
    out_ += slice.instant ? R"(,"s":"t")" : R"(,"dur":)";
    if (!slice.instant) thousandths(static_cast<std::uint64_t>(slice.end - slice.start));
    out_.append(R"(,"cat":")").append(word(slice.category)).append(R"(","name":)").append(*slices_.texts[slice.name]);
    arguments(slice);
    out_ += '}';

    // A flow's ends belong to the innermost slice of their row at their time.
    const bool starts = slice.on_host();
    const std::uint64_t count = starts ? slice.flows : slice.flow != 0 ? 1 : 0;
    for (std::uint64_t id = slice.flow; id < slice.flow + count; ++id) {
      begin_event(starts ? "s" : "f", address);
      time(slice.start);
      out_ += R"(,"cat":"flow","name":"issues","id":)";
      number(id);
      out_ += starts ? "}" : R"(,"bp":"e"})";
    }
  }

  const Slices& slices_;
  const Write& write_;
  const std::optional<Ns> origin_;
  const bool many_hosts_;
  Ids ids_;
  std::string out_;
  const char* separator_ = "\n";

  const Process* process_ = nullptr;
  std::int64_t pid_ = 0;
  Ns shift_ = 0;  // From its clock to the shared one.
  std::vector<Rows> rows_;
};

}  // namespace

std::vector<std::string> caveats(const Slices& slices) {
  constexpr Ns kHour = 3600 * kSecond;
  std::vector<std::string> notes;
  if (slices.untimed > 0) {
    notes.push_back(fmt::format("Left out: {} without a usable time.", counted(slices.untimed, "GPU operation")));
  }
  if (slices.backward > 0) {
    notes.push_back(fmt::format("No flow leads to {} that the capture puts before the call.",
                                counted(slices.backward, "GPU operation")));
  }
  const auto without_origin =
      std::ranges::count_if(slices.processes, [](const Process& process) { return !process.origin; });
  if (without_origin > 0 && slices.processes.size() > 1) {
    notes.push_back(fmt::format("The time of day is unknown for {}. Such a process is drawn from the timeline's start.",
                                counted(without_origin, "process", "processes")));
  }
  const Ns first = shared_origin(slices).value_or(0);
  if (std::ranges::any_of(slices.processes, [&](const Process& process) {
        return process.origin && *process.origin + process.earliest - first > 24 * kHour;
      })) {
    notes.emplace_back("These processes started more than a day apart, so most of the timeline is empty.");
  }
  if (const std::size_t hosts = hosts_of(slices).size(); hosts > 1) {
    notes.push_back(
        fmt::format("The processes ran on {} hosts, and line up only as well as those clocks agree.", hosts));
  }
  return notes;
}

void write_trace_events(const Slices& slices, const std::vector<std::string>& notes, const Write& write,
                        std::atomic<std::uint64_t>& written) {
  TraceEventWriter(slices, write).write(notes, written);
}

}  // namespace memtoll::exporting
