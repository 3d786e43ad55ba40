// Where a command writes its result, and in which format.
#pragma once
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/base/atomic_file.hpp"
#include "analyzer/cli/command.hpp"

namespace memtoll::cli {

// The "-o FILE" option.
Argument output_argument(std::string* path);

// The "--format" option of a command that also has -o.
Argument format_argument(std::string* format, std::vector<std::string> choices);

// Sets --format from the extension of the file that -o names, if the command has both options. Call it only if the user
// gave no --format.
void take_format_from_extension(const Command& command);

// Standard output, or the file that -o names. An earlier file stays as it is until close() succeeds.
// Failures throw UserError.
class Output {
 public:
  // Refuses to overwrite a database, or one of `inputs`.
  explicit Output(const std::string& path, const std::vector<std::string>& inputs = {});
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(std::string_view text);
  void close();            // Call it, or a full disk goes unnoticed.
  int descriptor() const;  // -1 for a file.

 private:
  void open();
  [[noreturn]] void fail(int cause) const;

  std::string path_;
  // The first write opens one of these two.
  std::optional<AtomicFile> replacement_;
  std::FILE* stream_ = nullptr;  // For what cannot be replaced, such as a pipe or a device.
};

}  // namespace memtoll::cli
