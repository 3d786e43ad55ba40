// A finished report. Renderers draw it and compute nothing.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Where in the program something comes from: the user's own frame where there is one.
struct Site {
  std::string file;
  std::uint32_t line = 0;
  std::string function;
  std::string module;
  std::string via;   // The library operation between that frame and CUDA, such as "clone" or "MPI_Send".
  std::string note;  // Why there is no file and line, and how to get them.
  Stack stack;       // The user's own frames, innermost first, with each run of library frames folded into one.
};

// The shortest name of a site: "train.py:88", else its function, else its binary.
std::string describe(const Site& site);

// Wall time.
struct Saving {
  Ns low = 0;
  Ns expected = 0;
  Ns high = 0;

  Saving& operator+=(const Saving& other);
};

// A rule's own figures, for programs to read.
using Detail = std::variant<std::int64_t, double, std::string>;

// A small table of finished cells.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

// One process among several.
struct Who {
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> pid;
};

// How a time differs between processes. Of an even number, the median is the lower of the middle two.
struct Spread {
  struct Point {
    Ns time = 0;
    Who who;
  };
  Point least, median, most;
};

// A finding over the processes that have it.
struct FindingSpread {
  Spread blocked;
  Spread saving;                   // What each expects to save for itself.
  std::uint64_t of_processes = 0;  // In the whole report.
  std::uint64_t ranks = 0;         // How many have it. 0 where the processes have no rank.
  std::uint64_t of_ranks = 0;
  std::string rank_list;  // Such as "0-3, 8". A long one is cut, and ends in "...".
};

struct Finding {
  std::string rule;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  Ns blocked = 0;  // How long the host was held, less its waiting for earlier GPU work.
  Ns waited = 0;   // That waiting.
  std::uint32_t processes = 1;
  std::optional<FindingSpread> spread;  // In a report on several processes.
  Interval span;                        // From its first event to its last.

  Site site;
  std::vector<Site> other_sites;         // Places that must be fixed too before the saving comes.
  std::vector<std::string> other_rules;  // Of those places, where they differ from `rule`.
  std::string range;                     // NVTX.

  std::string what;
  std::string why;
  std::string fix;
  std::string price;  // In memory.
  std::string trap;
  std::map<std::string, Detail> details;
  Table table;

  Saving saving;
  std::string basis;           // Where the saving's rates come from.
  std::uint64_t steps = 0;     // Of the loop that it lies in. 0 outside a loop.
  bool needs_earlier = false;  // Most of its saving comes only once the findings before it are fixed.
  bool suspected = false;      // It rests on a guess, so it ranks last and stays out of the total.
};

struct CopyTotal {
  std::uint64_t copies = 0;
  std::uint64_t bytes = 0;
};

// Empty means not recorded, which is not zero.
struct UmTotals {
  std::optional<std::uint64_t> htod_bytes, dtoh_bytes, htod_migrations, dtoh_migrations, gpu_faults, cpu_faults;
  std::map<MigrationCause, std::uint64_t> bytes_by_cause;
};

struct Totals {
  CopyTotal all;
  std::array<CopyTotal, kCountOf<Direction>> by_direction{};
  std::map<std::pair<MemoryKind, MemoryKind>, CopyTotal> by_memory_kind;
  std::uint64_t pageable_copies = 0;
  std::uint64_t kernels = 0;
  std::uint64_t memsets = 0;
  std::uint64_t calls = 0;
  UmTotals um;
};

// Copies that may or may not have had a pageable side.
std::uint64_t copies_of_unknown_kind(const Totals& totals);

struct ApiCost {
  std::uint64_t calls = 0;
  Ns own = 0;  // Without waiting for earlier GPU work.
};

struct CopyKind {
  Direction direction = Direction::unknown;
  MemoryKind host_memory = MemoryKind::unknown;  // Known for HtoD and DtoH only.
  std::uint64_t size_class = 0;  // 0, or a power of two: at least this many bytes, and under twice that.

  bool operator==(const CopyKind&) const = default;
  bool operator<(const CopyKind& other) const;
};

struct CopyCost {
  std::uint64_t copies = 0;  // Those with a usable time.
  std::uint64_t bytes = 0;
  Ns gpu = 0;
};

// Sums over all threads and processes, whether or not a rule found anything. They are not wall time.
struct Costs {
  Ns blocked = 0;       // In copy calls and in waits for copies, less the waiting for earlier GPU work.
  Ns most_blocked = 0;  // The same, of the one process that has most.
  std::uint64_t pageable_bytes = 0;
  std::map<std::string, ApiCost> apis;
  std::map<CopyKind, CopyCost> copies;

  Costs& operator+=(const Costs& other);
};

enum class Sight : std::uint8_t { seen, nothing_happened, could_not_see };
constexpr auto words_of(Sight /*tag*/) { return std::array{"seen", "nothing_happened", "could_not_see"}; }

// Why something is empty or incomplete.
struct NotSeen {
  std::string what;             // For people, such as "unified-memory faults".
  std::vector<Source> sources;  // The same for programs.
  Sight state = Sight::could_not_see;
  std::string code;  // A stable name for the reason.
  std::string reason;
  std::string next_step;
  std::optional<std::uint64_t> lost;  // Records, where it is a counted loss.

  bool touches(Source source) const { return std::ranges::count(sources, source) > 0; }
};

// The calls of one CUDA function that returned one error.
struct FailedCalls {
  std::string api;
  std::int32_t code = 0;
  std::string error;  // The code in words, where memtoll knows it.
  std::uint64_t count = 0;
  Site site;              // Of the latest.
  bool harmless = false;  // No work was lost by them, or the program recovered.
};

// "cudaMalloc failed with error 2 (out of memory) at train.py:88"
std::string describe(const FailedCalls& calls);

// Keeps one entry for each function and error, with the harmless ones last.
void merge_into(std::vector<FailedCalls>& all, FailedCalls more);

struct ProcessSummary {
  std::string path;
  Format format = Format::memtoll;
  Facts facts;
  std::map<std::int32_t, Facts> devices;
  Interval lifetime;  // On the trace's clock, as far as it is known.
  Interval active;    // From its first CUDA event to its last.
  Ns gpu_busy = 0;
  Saving saving;      // Of its proven findings together.
  Ns blocked = 0;     // As in Costs.
  Ns kernels = 0;     // While a kernel other than NCCL's ran.
  Ns collective = 0;  // While one of NCCL's ran, which is mostly waiting for other ranks.
  Ns busy = 0;        // While a CUDA call or the GPU did work of this process's own, from its first GPU operation on.
};

// Any number of processes in bounded memory. They are stored packed, so each is handed out as a copy.
class ProcessList {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = ProcessSummary;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = ProcessSummary;

    ProcessSummary operator*() const;
    Iterator& operator++();
    Iterator operator++(int);
    bool operator==(const Iterator&) const = default;

    const ProcessList* list = nullptr;
    std::uint64_t offset = 0;
  };

  Iterator begin() const { return {this, 0}; }
  Iterator end() const;
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  ProcessSummary front() const { return *begin(); }

  void push_back(const ProcessSummary& process);
  void edit(const std::function<void(ProcessSummary&)>& change);  // Changes each.
  void sort();                                                    // By rank, then by start.

 private:
  struct Store;
  std::shared_ptr<Store> store_;  // Copies of a list share it until one of them changes.
  std::size_t size_ = 0;
};

// What a straggler spends its extra time on.
enum class Lag : std::uint8_t { copies, kernels, calls, host };
constexpr auto words_of(Lag /*tag*/) { return std::array{"copies", "kernels", "calls", "host"}; }

// The rank that holds the others up.
struct Straggler {
  Who who;
  std::string host;
  Ns delay = 0;  // How far it is behind the median rank.
  Lag cause = Lag::copies;
  Ns own = 0;                          // Its time on that cause.
  Ns typical = 0;                      // The median rank's.
  std::uint64_t also_slow = 0;         // Other ranks with at least half its delay.
  std::optional<std::size_t> finding;  // The index of the finding that explains most of it.
};

struct Report {
  ProcessList processes;
  std::uint64_t ranks = 0;  // Distinct ones. 0 where no process has a rank.
  std::uint64_t hosts = 0;
  bool ranks_compared = false;  // So the lack of a straggler means that they are even.
  std::optional<Straggler> straggler;
  Ns wall = 0;
  Saving saving;  // Never more than `wall`.
  Totals totals;
  Costs costs;
  std::vector<Finding> findings;  // Ranked.
  std::vector<Finding> not_worth_fixing;
  std::array<Sight, kCountOf<Source>> sources{};
  std::vector<NotSeen> not_seen;
  std::vector<FailedCalls> failed_calls;
  std::vector<std::string> notes;

  const NotSeen* gap(std::string_view code) const;  // The entry of `not_seen` with this code, or null.
};

// The first entry of `not_seen` behind which a finding could lie, or null if there is none.
const NotSeen* blind_spot(const Report& report);

}  // namespace memtoll
