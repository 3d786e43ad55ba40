// Chooses the few processes whose events the page shows.
#pragma once
#include <vector>

#include "analyzer/output/html/chart_data.hpp"

namespace memtoll::html {

class ChartSelection {
 public:
  static constexpr std::size_t kMostProcesses = 8;

  // Serves as an AnalysisObserver. It keeps the processes that save most and, in a tie, the longest.
  void consider(const Analysis& process);

  // Moves a process to the front. Returns false if it was not kept.
  bool put_first(const ProcessId& who);
  void put_first(ChartData charts);

  // Links each process's findings to the merged findings of the report. Call it before the report is redacted.
  void link(const Report& report);

  const std::vector<ChartData>& chart_data() const { return chart_data_; }
  std::vector<ChartData>& chart_data() { return chart_data_; }

 private:
  std::vector<ChartData> chart_data_;
};

}  // namespace memtoll::html
