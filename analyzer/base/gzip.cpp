#include "analyzer/base/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace memtoll {

Gzip::Gzip(std::function<void(std::string_view)> next, int level)
    : next_(std::move(next)), stream_(std::make_unique<z_stream>()) {
  constexpr int kGzipHeader = 16, kMemoryLevel = 8;
  if (deflateInit2(stream_.get(), level, Z_DEFLATED, MAX_WBITS + kGzipHeader, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
}

Gzip::~Gzip() { deflateEnd(stream_.get()); }

void Gzip::write(std::string_view text) {
  stream_->next_in = reinterpret_cast<const Bytef*>(text.data());
  stream_->avail_in = static_cast<uInt>(text.size());
  drain(Z_NO_FLUSH);
}

void Gzip::finish() { drain(Z_FINISH); }

void Gzip::drain(int flush) {
  std::array<char, 16 << 10> packed{};
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(packed.data());
    stream_->avail_out = packed.size();
    deflate(stream_.get(), flush);
    next_({packed.data(), packed.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

}  // namespace memtoll
