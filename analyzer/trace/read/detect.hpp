// Tells the formats apart by content. A capture's name does not decide how it is read.
#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>

#include "analyzer/trace/read/sql/tables.hpp"

namespace memtoll::read {

enum class Container : std::uint8_t { sqlite, json };

// Decides by the first bytes. Throws ReadError for any other file, with advice if it recognises the kind of file.
Container container_of(const std::filesystem::path& file);

// The first bytes of a file's content, which may be packed with gzip or zstd. Of a damaged file, this gives what could
// be unpacked.
std::string unpacked_head(const std::filesystem::path& file, std::size_t bytes);

std::optional<Format> format_of(Tables& tables);

// Whether a file in a folder is meant as a capture. It is true of a damaged capture, so that the damage is reported.
bool is_capture(const std::filesystem::path& file);

// Whether it lies in a folder of `memtoll run` and is named as the agent names captures. It opens nothing.
bool is_named_as_own(const std::filesystem::path& file);
bool is_run_folder(const std::filesystem::path& folder);

}  // namespace memtoll::read
