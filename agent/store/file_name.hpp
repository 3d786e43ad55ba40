// The reference-counted path of a mapped file, shared by the records of all copies from that file. Allocating a string
// for each record would take microseconds, because the CPU's caches are cold right after a large copy.
#pragma once
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

namespace memtoll::agent {

// Unlike a shared_ptr, a reference to this class (a Share) can travel through a queue as a plain pointer.
class FileName {
  struct Release {
    void operator()(FileName* name) const {
      if (--name->shares_ == 0) delete name;
    }
  };

 public:
  using Share = std::unique_ptr<FileName, Release>;

  static Share make(std::string_view path) { return Share(new FileName(path)); }

  Share share() {
    ++shares_;
    return Share(this);
  }

  const std::string& path() const { return path_; }

 private:
  explicit FileName(std::string_view path) : path_(path) {}

  std::string path_;
  std::atomic<int> shares_{1};
};

}  // namespace memtoll::agent
