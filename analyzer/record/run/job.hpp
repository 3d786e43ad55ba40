// Recognises the tasks that one mpirun, srun or torchrun started together.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

namespace memtoll::record {

struct Task {
  std::string job;  // The same text in every task of the job.
  std::int64_t rank = 0;
  std::int64_t tasks = 0;  // 0 if the launcher does not say.
};

// Empty outside such a job, and in a job of one task.
std::optional<Task> current_task();

}  // namespace memtoll::record
