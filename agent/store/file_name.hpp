// The path of a mapped file, which the records of all copies from it share. Right after a large copy the caches are
// cold, and allocating a name would take microseconds.
#pragma once
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

namespace memtoll::agent {

// Unlike with a shared_ptr, a share can travel through a queue as a plain pointer.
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
