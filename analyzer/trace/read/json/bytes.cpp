#include "analyzer/trace/read/json/bytes.hpp"

#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "analyzer/trace/read/file.hpp"
#include "analyzer/trace/read/limits.hpp"
#include "analyzer/trace/read/progress.hpp"
#include "analyzer/trace/read/read_error.hpp"

namespace memtoll::read {

class Bytes::Source {
 public:
  virtual ~Source() = default;
  virtual std::size_t read(std::span<char> into) = 0;
  virtual std::uint64_t offset() const = 0;  // In the file on disk.
};

namespace {

ReadError cut_short(std::string_view packing) {
  return ReadError(fmt::format("is cut short: its {} data does not end. Copy or export it again.", packing));
}

ReadError corrupt(std::string_view packing) {
  return ReadError(fmt::format("is damaged: its {} data is corrupt. Copy or export it again.", packing));
}

// zlib reads a file that is not gzip unchanged.
class GzipOrPlain : public Bytes::Source {
 public:
  explicit GzipOrPlain(const std::filesystem::path& file) : file_(gzopen(file.c_str(), "rbe"), gzclose) {
    if (!file_) throw ReadError(fmt::format("cannot be read: {}.", std::strerror(errno)));
    gzbuffer(file_.get(), 32 << 10);  // Larger reads then bypass zlib's own buffer.
  }

  std::size_t read(std::span<char> into) override {
    const std::size_t got = gzfread(into.data(), 1, into.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) throw cut_short("gzip");
    if (status == Z_ERRNO) throw ReadError(fmt::format("cannot be read: {}.", std::strerror(errno)));
    if (status != Z_OK) throw corrupt("gzip");
    return got;
  }

  std::uint64_t offset() const override { return static_cast<std::uint64_t>(gzoffset(file_.get())); }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

class Zstd : public Bytes::Source {
 public:
  explicit Zstd(const std::filesystem::path& file) : file_(file) {
    if (!context_) throw std::bad_alloc();
  }

  std::size_t read(std::span<char> into) override {
    ZSTD_outBuffer output{into.data(), into.size(), 0};
    while (output.pos < output.size) {
      if (input_.pos == input_.size) {
        input_ = {packed_.data(), file_.read(offset_, packed_), 0};
        offset_ += input_.size;
      }
      const bool file_ended = input_.size == 0;
      if (file_ended && !in_frame_) break;
      const std::size_t had = output.pos;
      const std::size_t status = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
        throw ReadError(
            "was packed with a zstd window of more than 128 MiB. Unpack it first, with `zstd -d --long=31`.");
      }
      if (ZSTD_isError(status) != 0) throw corrupt("zstd");
      in_frame_ = status != 0;
      if (file_ended && in_frame_ && output.pos == had) throw cut_short("zstd");
    }
    return output.pos;
  }

  std::uint64_t offset() const override { return offset_; }

 private:
  File file_;
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<char> packed_ = std::vector<char>(ZSTD_DStreamInSize());
  ZSTD_inBuffer input_{};
  std::uint64_t offset_ = 0;
  bool in_frame_ = false;
};

}  // namespace

std::string_view packing_of(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return "gzip";
  // pzstd starts its files with a skippable frame, which has the second of these marks.
  return head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18") ? "zstd" : "";
}

Bytes::Bytes(const std::filesystem::path& file) {
  if (packing_of(File(file).head(4)) == "zstd") {
    source_ = std::make_unique<Zstd>(file);
  } else {
    source_ = std::make_unique<GzipOrPlain>(file);
  }
}

Bytes::~Bytes() = default;

std::size_t Bytes::read(std::span<char> into) {
  const std::size_t got = source_->read(into);
  total_ += got;
  const std::uint64_t on_disk = source_->offset();
  bytes_read = on_disk;
  if (total_ > limit::kGzipFreeBytes && total_ / limit::kGzipRatio > on_disk) {
    throw ReadError(
        fmt::format("unpacks to more than {} times its size, which no real trace does. If you trust it, "
                    "unpack it first.",
                    limit::kGzipRatio));
  }
  return got;
}

}  // namespace memtoll::read
