// Property: an unedited replay that keeps the recorder's overhead reproduces the recording.
// The tolerance is zero, because the replay adds up the same integer durations that it took from the recording.
#include <gtest/gtest.h>
#include <lzma.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <vector>

#include "analyzer/trace/read/read.hpp"
#include "tests/model/program.hpp"

namespace memtoll::model_tests {
namespace {

namespace fs = std::filesystem;

// Two known faults show in real captures (see known_faults_test.cpp). A call of either kind is replayed as a call that
// waited for nothing, so that all other nodes are still held to their exact times.
TimelineNode without_known_faults(TimelineNode node) {
  const bool met_full_queue = node.blocking == BlockKind::none && node.waited > node.queued.ns();
  const bool returned_before_its_work_ended = node.blocking != BlockKind::none && node.ready > node.end;
  if (met_full_queue || returned_before_its_work_ended) {
    node.blocking = BlockKind::none;
    node.waited = node.queued.ns();
  }
  return node;
}

// A replay yields only its end, so the times within a run are checked by replaying its first nodes alone. Returns the
// replayed end less the recorded one, at up to `points` evenly spaced nodes. The last is the end of the run.
std::vector<Ns> errors_along(const Timeline& whole, std::size_t points,
                             const std::function<TimelineNode(TimelineNode)>& adjust = std::identity{}) {
  Timeline part;
  part.longest_link = whole.longest_link;
  part.groups = whole.groups;
  part.host = whole.host;
  part.active = whole.active;
  const std::size_t stride = (whole.nodes.size() + points - 1) / points;
  std::vector<Ns> errors;
  Ns recorded_end = kNever;
  whole.nodes.for_each([&](const TimelineNode& node) {
    part.nodes.push(adjust(node));
    recorded_end = std::max({recorded_end, node.end, node.op_end});
    if (part.nodes.size() % stride == 0 || part.nodes.size() == whole.nodes.size())
      errors.push_back(replayed_end(part) - recorded_end);
  });
  return errors;
}

TEST(UneditedReplay, ReproducesGeneratedPrograms) {
  check_property([] {
    TraceBuilder trace = record(*programs());
    const Timeline timeline = trace.timeline();
    RC_ASSERT(replayed_end(timeline) == trace.end());
    for (const Ns error : errors_along(timeline, timeline.nodes.size())) RC_ASSERT(error == 0);
  });
}

void unpack_xz(const fs::path& from, const fs::path& to) {
  std::vector<char> packed(fs::file_size(from));
  std::ifstream(from, std::ios::binary).read(packed.data(), std::ssize(packed));
  std::ofstream out(to, std::ios::binary);
  lzma_stream stream{};
  lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, LZMA_CONCATENATED);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  for (std::vector<char> piece(1 << 20); status == LZMA_OK;) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(piece.data());
    stream.avail_out = piece.size();
    status = lzma_code(&stream, LZMA_FINISH);
    out.write(piece.data(), static_cast<std::streamsize>(piece.size() - stream.avail_out));
  }
  lzma_end(&stream);
  ASSERT_EQ(status, LZMA_STREAM_END) << "cannot unpack " << from;
}

// Returns how many nodes were checked.
std::size_t check_capture(const fs::path& file) {
  SCOPED_TRACE(file.string());
  const fs::path unpacked = fs::path(testing::TempDir()) / ("memtoll-model-test-" + std::to_string(getpid()));
  if (file.extension() == ".xz") unpack_xz(file, unpacked);
  std::size_t nodes = 0;
  read_capture(file.extension() == ".xz" ? unpacked : file, [&](Trace&& trace) {
    const Timeline timeline = build_timeline(trace);
    nodes += timeline.nodes.size();
    const std::vector<Ns> errors = errors_along(timeline, 20, without_known_faults);
    EXPECT_EQ(errors, std::vector<Ns>(errors.size(), 0));
  });
  fs::remove(unpacked);
  return nodes;
}

std::size_t check_captures_in(const fs::path& folder) {
  std::size_t nodes = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    const fs::path type = file.extension();
    if (type == ".sqlite" || type == ".xz" || type == ".gz") nodes += check_capture(file);
  }
  return nodes;
}

TEST(UneditedReplay, ReproducesTheExampleCaptures) {
  EXPECT_GT(check_captures_in(fs::path(MEMTOLL_SOURCE_DIR) / "examples"), 0U);
}

TEST(UneditedReplay, ReproducesTheSharedCaptures) {
  const fs::path shared = fs::path(MEMTOLL_SOURCE_DIR).parent_path() / "shared";
  bool found = false;
  for (const fs::path& folder : {shared / "captures", shared / "programs/captures"}) {
    if (!fs::is_directory(folder)) continue;
    found = true;
    EXPECT_GT(check_captures_in(folder), 0U) << folder;
  }
  if (!found) GTEST_SKIP() << "There are no captures under " << shared;
}

}  // namespace
}  // namespace memtoll::model_tests
