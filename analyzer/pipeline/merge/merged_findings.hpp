// Makes one finding of the equal findings of any number of processes, whatever their order.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "analyzer/pipeline/merge/ranks.hpp"

namespace memtoll {

class MergedFindings {
 public:
  // Takes the findings out of the report on one process.
  void add(Report& one, const JobProcess& member);

  // Fills in the findings and the saving of a report that has its processes, ranks and straggler.
  void finish(Report& report, const Ranks& ranks, const Clocks& clocks);

 private:
  // A finding stands as high as it does in any process.
  enum class Standing : std::uint8_t { not_worth_fixing, suspected, proven };

  struct Merged {
    Finding finding;  // The words are those of the process that saves most, and the figures those of all.
    Standing standing = Standing::not_worth_fixing;
    JobProcess worded_by;
    Ns worded_held = 0;  // That process's blocked and waited time.
    std::uint32_t subject = 0;
    Ns stragglers_part = 0;  // How much more it costs the straggler than the median rank.
  };

  struct Part {
    std::uint32_t subject = 0;  // 0 for all findings of the process together.
    Standing standing = Standing::proven;
    JobProcess member;
    Ns blocked = 0;
    Saving saving;
  };

  void merge(const std::string& cause, Finding finding, Standing standing, const JobProcess& member);
  Saving price(const Ranks& ranks, const Clocks& clocks);
  void spread(Spread FindingSpread::*which, Ns (*time_of)(const Part&), const Report& report);
  void list_ranks(const Report& report);

  std::map<std::string, Merged> by_cause_;
  std::vector<Merged*> by_subject_{nullptr};
  Spool<Part> parts_{kPendingItems};
};

}  // namespace memtoll
