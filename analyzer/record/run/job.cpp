#include "analyzer/record/run/job.hpp"

#include <array>
#include <string_view>

#include "analyzer/record/run/environment.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::record {

std::optional<Task> current_task() {
  // MPICH identifies its job in none of these variables. Its runs still get separate folders, because a rank joins each
  // run only once.
  constexpr std::array kNames{"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT",
                              "MASTER_PORT",         "OMPI_MCA_orte_precondition_transports",
                              "PMIX_NAMESPACE",      "PALS_APID",
                              "PBS_JOBID",           "SLURM_JOB_ID",
                              "SLURM_STEP_ID",       "SLURM_RESTART_COUNT"};
  const std::optional<std::int64_t> rank = machine::rank();
  if (!rank) return std::nullopt;

  const std::optional<std::int64_t> size = machine::ranks();
  const bool named = !variable("PMIX_NAMESPACE").empty() || !variable("PALS_APID").empty();
  if (size ? size == 1 : !named) return std::nullopt;

  Task task{.job = std::to_string(size.value_or(0)), .rank = *rank, .tasks = size.value_or(0)};
  for (const char* name : kNames) task.job += "/" + variable(name);
  return task;
}

}  // namespace memtoll::record
