#include "analyzer/base/scratch_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "analyzer/base/error.hpp"

namespace memtoll {
namespace {

std::string scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

[[noreturn]] void fail() {
  const std::string cause = std::strerror(errno);
  throw UserError("a capture this large needs scratch space in " + scratch_folder() + ": " + cause +
                  ". Set TMPDIR to a folder with room.");
}

}  // namespace

ScratchFile::ScratchFile(ScratchFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

ScratchFile& ScratchFile::operator=(ScratchFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void ScratchFile::append(const void* data, std::size_t size) {
  if (descriptor_ < 0) {
    std::string path = scratch_folder() + "/memtoll-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail();
    unlink(path.c_str());
  }
  for (std::size_t done = 0; done < size;) {
    const ssize_t written = write(descriptor_, static_cast<const char*>(data) + done, size - done);
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) done += written;
  }
}

void ScratchFile::read(std::uint64_t offset, void* data, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(data) + done, size - done, offset + done);
    if (got == 0 || (got < 0 && errno != EINTR)) fail();
    if (got > 0) done += got;
  }
}

}  // namespace memtoll
