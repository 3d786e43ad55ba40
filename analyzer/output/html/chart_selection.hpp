// The few processes whose events the page shows.
#pragma once
#include <vector>

#include "analyzer/output/html/chart_data.hpp"

namespace memtoll::html {

class ChartSelection {
 public:
  static constexpr std::size_t kMostProcesses = 8;

  // An AnalysisObserver. It keeps those that save most, and of equals the longest.
  void consider(const Analysis& process);

  // Whether the process is there. If so, it now comes first.
  bool put_first(const ProcessId& who);
  void put_first(ChartData charts);

  // Tells each process's findings which of the report's they became. It must see the report before any redaction.
  void link(const Report& report);

  const std::vector<ChartData>& chart_data() const { return chart_data_; }
  std::vector<ChartData>& chart_data() { return chart_data_; }

 private:
  std::vector<ChartData> chart_data_;
};

}  // namespace memtoll::html
