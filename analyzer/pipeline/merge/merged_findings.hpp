// Merges the equal findings of any number of processes. The result does not depend on their order.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "analyzer/pipeline/merge/job_savings.hpp"
#include "analyzer/pipeline/merge/ranks.hpp"

namespace memtoll {

class MergedFindings {
 public:
  // Takes the findings out of the report on one process.
  void add(Report& one, const JobProcess& process);

  // Fills in the findings and the savings of a report that has its processes, ranks, straggler and time. `own_saving`
  // is that of the process whose time it shows, and `job_size` the number of ranks that the job had, or 0.
  void finish(Report& report, const Ranks& ranks, const Clocks& clocks, Ns own_saving, std::int64_t job_size);

 private:
  // A merged finding gets the highest level that it has in any process.
  enum class Level : std::uint8_t { not_worth_fixing, suspected, proven };

  struct Merged {
    Finding finding;  // Has the text of the process that saves most, and the summed figures of all.
    Level level = Level::not_worth_fixing;
    JobProcess text_from;
    Ns text_from_time = 0;  // That process's blocked and waited time.
    std::uint32_t finding_id = 0;
    Ns stragglers_part = 0;  // How much more it costs the straggler than the median rank.
    bool in_nccl = false;    // A process that has it runs collectives.
  };

  struct Part {
    std::uint32_t finding_id = 0;  // Numbers the merged findings from 1. 0 means all findings of the process together.
    Level level = Level::proven;
    JobProcess process;
    Ns blocked = 0;
    Ns held = 0;
    Saving saving;
  };

  using JobSavings = std::map<std::uint32_t, JobSaving>;

  std::uint32_t merge(const std::string& key, Finding finding, Level level, const JobProcess& process);
  FindingIds ids() const;
  Saving price(const Ranks& ranks, const Clocks& clocks, const JobSavings& job);
  void price_job(Report& report, const Ranks& ranks, const Clocks& clocks, Ns own_saving, std::int64_t job_size);
  void apply(const JobSavings& job, TimeUse& time);
  void widen_ranges(Report& report, bool ranks_missing);
  void spread(Spread FindingSpread::*which, Ns (*time_of)(const Part&), const Report& report);
  void list_ranks(const Report& report);

  std::map<std::string, Merged> by_key_;
  std::vector<Merged*> by_finding_id_{nullptr};
  Spool<Part> parts_{kPendingItems};
  Collectives collectives_;
};

}  // namespace memtoll
