#include "analyzer/trace/read/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "analyzer/trace/read/read_error.hpp"

namespace memtoll::read {
namespace {

ReadError unreadable() { return ReadError(std::string("cannot be read: ") + std::strerror(errno) + "."); }

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for its writer.
File::File(const std::filesystem::path& path) : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw unreadable();
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    throw ReadError("is not a regular file. Save the capture to a file, and give that.");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

File::~File() { ::close(descriptor_); }

std::size_t File::read(std::uint64_t offset, std::span<char> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t got = ::pread(descriptor_, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw unreadable();
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return done;
}

std::string File::head(std::size_t bytes) const {
  std::string text(bytes, '\0');
  text.resize(read(0, text));
  return text;
}

bool File::locked_at(std::uint64_t offset) const {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(offset);
  lock.l_len = 1;
  return ::fcntl(descriptor_, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace memtoll::read
