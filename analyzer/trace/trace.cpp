#include "analyzer/trace/trace.hpp"

#include <type_traits>

#include "memtoll/facts.hpp"

namespace memtoll {

template class Spool<Call>;
template class Sorter<Call, By<&Call::id>>;
template class Spool<GpuOp>;
template class Sorter<GpuOp, By<&GpuOp::call>>;
template class Spool<HostPaging>;
template class Sorter<HostPaging, By<&HostPaging::call>>;
template class Spool<Allocation>;
template class Sorter<Allocation, By<&Allocation::time>>;
template class Spool<ManagedHint>;
template class Sorter<ManagedHint, By<&ManagedHint::time>>;
template class Spool<UmEvent>;
template class Sorter<UmEvent, By<&UmEvent::start>>;
template class Spool<HostStretch>;
template class Sorter<HostStretch, By<&HostStretch::start>>;
template class Spool<Range>;
template class Sorter<Range, By<&Range::start>>;

Ns LightRecording::real_time(Ns joined) const {
  const auto start_of = [](const Piece& piece) { return piece.real.start - piece.moved_back; };
  const auto later = std::ranges::upper_bound(pieces, joined, {}, start_of);
  return later == pieces.begin() ? joined : joined + std::prev(later)->moved_back;
}

Trace::Trace(Trace&&) noexcept = default;
Trace& Trace::operator=(Trace&&) noexcept = default;
Trace::~Trace() = default;

Trace::Trace() : shapes_(1), stacks_(1) { intern(""); }

NameId Trace::intern(std::string_view text) {
  if (const auto found = name_ids_.find(text); found != name_ids_.end()) return found->second;
  const auto id = static_cast<NameId>(names_.size());
  name_ids_.emplace(names_.emplace_back(text), id);
  return id;
}

std::size_t Trace::ShapeHash::operator()(const Shape& shape) const {
  static_assert(std::has_unique_object_representations_v<Shape>);
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&shape), sizeof shape});
}

ShapeId Trace::intern(const Shape& shape) {
  const auto [entry, added] = shape_ids_.try_emplace(shape, static_cast<ShapeId>(shapes_.size()));
  if (added) shapes_.push_back(shape);
  return entry->second;
}

StackId Trace::add(Stack stack) {
  if (stack.empty()) return 0;
  stacks_.push_back(std::move(stack));
  return static_cast<StackId>(stacks_.size() - 1);
}

void Trace::lose(std::string_view loss, std::optional<std::uint64_t> count, std::string_view detail) {
  if (count == 0) return;
  Loss& total = losses[std::string(loss)];
  total.count = count && total.count ? std::optional(*total.count + *count) : std::nullopt;
  if (total.detail.empty()) total.detail = detail;
}

bool Trace::ended_cleanly() const { return format != Format::memtoll || facts.text(fact::ending) == "clean"; }

void Trace::seal() {
  std::ranges::sort(windows, {}, &Interval::start);
  calls.seal();
  ops.seal();
  paging.seal();
  allocations.seal();
  hints.seal();
  um.seal();
  ranges.seal();
  host.seal();
}

}  // namespace memtoll
