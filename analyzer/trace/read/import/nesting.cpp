#include "analyzer/trace/read/import/nesting.hpp"

namespace memtoll::read {

CallId Nesting::Owners::of(CallId id) {
  while (!next_.done() && next_.peek().inner < id) next_.advance();
  return !next_.done() && next_.peek().inner == id ? next_.peek().outer : id;
}

// Times alone cannot decide this: if they are whole microseconds, a short call can seem to lie inside its neighbour.
bool Nesting::inside(const Call& inner, const Call& outer) const {
  if (inner.id == outer.id && inner.id != 0) return inner.start <= outer.end;
  const auto runtime = [&](const Call& call) { return trace_.name(call.api).starts_with("cuda"); };
  return inner.start < outer.end && inner.end <= outer.end && runtime(outer) && !runtime(inner);
}

void Nesting::add(Call call) {
  const auto [entry, first] = open_.try_emplace(call.thread, call);
  if (first) return;
  Call& outer = entry->second;
  if (!inside(call, outer)) {
    calls_.push(outer);
    outer = call;
    return;
  }
  if (outer.stack == 0) outer.stack = call.stack;
  // The row that holds the stack may lack the result, so take it from another row of the same function. A failed driver
  // call does not mean that the runtime call around it failed.
  if (outer.result == 0 && outer.api == call.api) outer.result = call.result;
  if (outer.id == 0) outer.id = call.id;
  if (call.id != outer.id && call.id != 0) aliases_.push({call.id, outer.id});
}

void Nesting::seal() {
  for (const auto& [thread, call] : open_) calls_.push(call);
  calls_.seal();
  aliases_.seal();
}

void Nesting::for_each_call(const std::function<void(const Call&)>& visit) const {
  Spool<Call> nameless;
  CallId last = 0;
  calls_.for_each([&](const Call& call) {
    call.id == last ? nameless.push(call) : visit(call);
    last = call.id;
  });
  CallId next = CallId{1} << 32U;  // Correlation ids have 32 bits.
  nameless.for_each([&](Call call) {
    call.id = next++;
    visit(call);
  });
}

}  // namespace memtoll::read
