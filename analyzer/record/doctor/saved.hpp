// The doctor's measurements, kept in the user's cache folder so that `memtoll run` can add them to captures.
#pragma once
#include <filesystem>
#include <string>

#include "analyzer/trace/trace.hpp"

namespace memtoll::doctor {

// Keeps the GPU's rates, link and cost of recording, and returns the file. Throws std::exception where there is no
// cache folder.
std::filesystem::path save_gpu(const std::string& host, const Facts& gpu);

// Empty if nothing was saved for this GPU on this host, or the file is damaged.
Facts saved_gpu(const std::string& host, const std::string& uuid);

}  // namespace memtoll::doctor
