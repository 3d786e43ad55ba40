// Starts or stops the recording of running processes, through their output folder.
#pragma once
#include <filesystem>
#include <string>

namespace memtoll::record {

// An empty `folder` means the default one. It prints how many processes followed, and returns the exit status: 0 if
// all did, and there was at least one. Throws UserError if the request cannot be left there.
int switch_recording(const std::string& folder, bool on);

// Removes the answers that agents gave after their command had stopped waiting, unless a command is waiting now.
void remove_unread_answers(const std::filesystem::path& folder);

}  // namespace memtoll::record
