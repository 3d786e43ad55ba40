// What `memtoll run` and the agent tell each other about a process. docs/internals/agent.md describes it.
#pragma once
#include <string_view>

namespace memtoll::launcher {

// In a job with one launcher for each task, this variable holds the launcher's rank. The agent stores it as a fact,
// by which each launcher knows its own captures in the folder that they share.
inline constexpr const char* kTaskVariable = "MEMTOLL_TASK";
inline constexpr std::string_view kTaskFact = "task";

// A process that cannot create its capture leaves an empty file, which needs no disk space. The file's name joins
// PROGRAM-PID-RANDOM, this constant, the cause with underscores for spaces, and the extension of a capture.
inline constexpr std::string_view kNotRecorded = ".not-recorded.";

// The launcher creates this empty file in the run's folder. A process that cannot even create an empty file reports
// that by setting this file's size to its errno. Doing so needs no disk space, inode, descriptor or write permission on
// the folder.
inline constexpr std::string_view kFailureFlag = ".job/not-recorded";

// The detail text of the loss `write_failed` when the program, not the disk, caused the failure.
inline constexpr std::string_view kDescriptorClosed = "the program closed a file descriptor of the capture";

}  // namespace memtoll::launcher
