#pragma once
#include <functional>
#include <memory>
#include <string_view>

struct z_stream_s;

namespace memtoll {

// Compresses a stream as gzip, and passes the output to `next` piece by piece.
class Gzip {
 public:
  // `level` is zlib's. The default is its fastest.
  explicit Gzip(std::function<void(std::string_view)> next, int level = 1);
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip();

  void write(std::string_view text);
  void finish();

 private:
  void drain(int flush);

  std::function<void(std::string_view)> next_;
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace memtoll
