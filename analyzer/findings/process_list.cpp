#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>

#include "analyzer/base/sorter.hpp"
#include "analyzer/base/text_log.hpp"
#include "analyzer/findings/report.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// The packed form never outlives this process, so values are stored as their raw bytes.
struct Packer {
  template <class T>
  requires std::is_trivially_copyable_v<T>
  void operator()(const T& value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void operator()(const std::string& text) {
    (*this)(text.size());
    bytes += text;
  }
  void operator()(const Facts& facts) { (*this)(facts.values); }
  template <class Key, class Value, class Less>
  void operator()(const std::map<Key, Value, Less>& map) {
    (*this)(map.size());
    for (const auto& [key, value] : map) {
      (*this)(key);
      (*this)(value);
    }
  }

  std::string bytes;
};

struct Unpacker {
  template <class T>
  requires std::is_trivially_copyable_v<T>
  void operator()(T& value) { std::memcpy(&value, take(sizeof value).data(), sizeof value); }
  void operator()(std::string& text) { text = take(next<std::size_t>()); }
  void operator()(Facts& facts) { (*this)(facts.values); }
  template <class Key, class Value, class Less>
  void operator()(std::map<Key, Value, Less>& map) {
    for (auto left = next<std::size_t>(); left > 0; --left) (*this)(map.try_emplace(map.end(), next<Key>())->second);
  }

  template <class T>
  T next() {
    T value{};
    (*this)(value);
    return value;
  }
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  std::string_view rest;
};

// The binding names every member, so that a new one cannot be forgotten.
void each_member(auto& process, auto& visit) {
  auto& [path, format, facts, devices, lifetime, active, gpu_busy, saving, blocked, kernels, collective, busy] =
      process;
  std::apply(
      [&](auto&... members) { (visit(members), ...); },
      std::tie(path, format, facts, devices, lifetime, active, gpu_busy, saving, blocked, kernels, collective, busy));
}

struct Place {
  std::int64_t rank = 0;
  std::int64_t origin = 0;
  std::int64_t pid = 0;
  // A hash of the whole summary. It breaks ties, so that the result does not depend on the input's order.
  std::size_t hash = 0;
  std::uint64_t offset = 0;
};

struct ByPlace {
  auto operator()(const Place& place) const { return std::tie(place.rank, place.origin, place.pid, place.hash); }
};

}  // namespace

struct ProcessList::Store : TextLog {};

ProcessSummary ProcessList::Iterator::operator*() const {
  const std::string bytes = list->store_->at(offset);
  Unpacker unpacker{bytes};
  ProcessSummary process;
  each_member(process, unpacker);
  return process;
}

ProcessList::Iterator& ProcessList::Iterator::operator++() {
  offset = list->store_->after(offset);
  return *this;
}

ProcessList::Iterator ProcessList::Iterator::operator++(int) {
  const Iterator before = *this;
  ++*this;
  return before;
}

ProcessList::Iterator ProcessList::end() const { return {this, store_ ? store_->end() : 0}; }

void ProcessList::push_back(const ProcessSummary& process) {
  if (store_.use_count() != 1) {
    const auto own = std::make_shared<Store>();
    for (Iterator at = begin(); at != end(); ++at) own->add(store_->at(at.offset));
    store_ = own;
  }
  Packer packer;
  each_member(process, packer);
  store_->add(packer.bytes);
  ++size_;
}

void ProcessList::edit(const std::function<void(ProcessSummary&)>& change) {
  ProcessList changed;
  for (ProcessSummary process : *this) {
    change(process);
    changed.push_back(process);
  }
  *this = std::move(changed);
}

void ProcessList::sort() {
  constexpr std::size_t kInMemory = 4096;
  Sorter<Place, ByPlace> places(kInMemory);
  for (Iterator at = begin(); at != end(); ++at) {
    const Facts facts = (*at).facts;
    places.push({facts.number(fact::rank).value_or(std::numeric_limits<std::int64_t>::max()),
                 facts.number(fact::time_origin_ns).value_or(0), facts.number(fact::pid).value_or(0),
                 std::hash<std::string>{}(store_->at(at.offset)), at.offset});
  }
  places.seal();
  const auto sorted = std::make_shared<Store>();
  places.for_each([&](const Place& place) { sorted->add(store_->at(place.offset)); });
  store_ = sorted;
}

}  // namespace memtoll
