// What `memtoll run` and the agent tell each other about a process. docs/recording.md describes it.
#pragma once
#include <string_view>

namespace memtoll::launcher {

// In a job with one launcher for each task, this variable holds the launcher's rank. The agent stores it as a fact,
// by which each launcher knows its own captures in the folder that they share.
inline constexpr const char* kTaskVariable = "MEMTOLL_TASK";
inline constexpr std::string_view kTaskFact = "task";

// A process that cannot create its capture leaves an empty file, which needs no disk space. Its name is
// PROGRAM-PID-RANDOM, this text, the cause with an underscore for each space, and the extension of a capture.
inline constexpr std::string_view kNotRecorded = ".not-recorded.";

// The launcher makes this file, empty, in the run's folder. A process that cannot even create an empty file sets
// this one's size to its errno. That needs no disk space, no inode, no descriptor and no right to write to the folder.
inline constexpr std::string_view kFailureFlag = ".job/not-recorded";

// The detail of the loss `write_failed` where the disk is not to blame.
inline constexpr std::string_view kDescriptorClosed = "the program closed a file descriptor of the capture";

}  // namespace memtoll::launcher
