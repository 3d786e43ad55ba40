#include "stacks/catalog.hpp"

#include <algorithm>
#include <utility>

namespace memtoll::stacks {
namespace {

// Together about 20 MiB.
constexpr std::size_t kMaxFrames = std::size_t{1} << 17;
constexpr std::size_t kMaxStacks = std::size_t{1} << 17;
constexpr std::size_t kMaxChains = std::size_t{1} << 17;
constexpr std::size_t kMaxChainWords = std::size_t{1} << 21;

}  // namespace

std::uint32_t Catalog::module_id(LoadedModule& loaded) {
  if (loaded.id != 0) return loaded.id;
  Module module{real_path(loaded), loaded.module.build_id};
  if (const auto known = module_ids_.find(module); known != module_ids_.end()) return loaded.id = known->second;
  const auto id = static_cast<std::uint32_t>(module_ids_.size() + 1);
  new_entries_.modules.push_back({id, module});
  module_ids_.emplace(std::move(module), id);
  return loaded.id = id;
}

std::uint32_t Catalog::add_frame(std::uint64_t hash, std::variant<NativeFrame, PythonLine> frame) {
  if (const std::uint32_t known = frame_ids_.find(hash)) return known;
  if (frame_ids_.size() == kMaxFrames) return 0;
  const auto id = static_cast<std::uint32_t>(frame_ids_.size() + 1);
  frame_ids_.set(hash, id);
  new_entries_.frames.push_back({id, std::move(frame)});
  return id;
}

std::uint32_t Catalog::add_native_frame(ModuleMap& modules, std::uintptr_t pc) {
  LoadedModule* const loaded = modules.find(pc);
  const NativeFrame frame = loaded != nullptr ? NativeFrame{module_id(*loaded), pc - loaded->bias} : NativeFrame{0, pc};
  return add_frame(mix(mix(0, frame.module), frame.address), frame);
}

std::uint32_t Catalog::add_chain(std::span<const std::uint32_t> frames) {
  if (std::ranges::count(frames, 0U) > 0) return 0;
  std::uint64_t hash = 0;
  for (const std::uint32_t frame : frames) hash = mix(hash, frame);
  if (const std::uint32_t known = chain_ids_.find(hash)) return known;
  if (chain_ids_.size() == kMaxChains || chains_.size() + frames.size() >= kMaxChainWords) return 0;
  chains_.push_back(static_cast<std::uint32_t>(frames.size()));
  const auto id = static_cast<std::uint32_t>(chains_.size());
  chains_.insert(chains_.end(), frames.begin(), frames.end());
  chain_ids_.set(hash, id);
  return id;
}

std::uint32_t Catalog::native_frame(ModuleMap& modules, std::uintptr_t pc) {
  const std::lock_guard lock(mutex_);
  return add_native_frame(modules, pc);
}

std::uint32_t Catalog::python_frame(PythonLine line) {
  const std::uint64_t hash = line.hash();
  const std::lock_guard lock(mutex_);
  return add_frame(hash, std::move(line));
}

std::uint32_t Catalog::native_chain(ModuleMap& modules, std::span<const std::uintptr_t> pcs) {
  std::vector<std::uint32_t> frames;
  frames.reserve(pcs.size());
  const std::lock_guard lock(mutex_);
  for (const std::uintptr_t pc : pcs) frames.push_back(add_native_frame(modules, pc));
  return add_chain(frames);
}

std::uint32_t Catalog::chain(std::span<const std::uint32_t> frames) {
  const std::lock_guard lock(mutex_);
  return add_chain(frames);
}

std::uint32_t Catalog::stack(std::uint32_t native_chain, std::uint32_t python_chain) {
  const std::uint64_t hash = mix(mix(0, native_chain), python_chain);
  const std::lock_guard lock(mutex_);
  if (const std::uint32_t known = stack_ids_.find(hash)) return known;
  if (native_chain == 0 || python_chain == 0 || stack_ids_.size() == kMaxStacks) return 0;
  const auto id = static_cast<std::uint32_t>(stack_ids_.size() + 1);
  stack_ids_.set(hash, id);
  new_entries_.stacks.push_back({id, {native_chain, python_chain}});
  return id;
}

void Catalog::clear() {
  const std::lock_guard lock(mutex_);
  frame_ids_ = chain_ids_ = stack_ids_ = {};
  chains_.clear();
  new_entries_ = {};
  for (const auto& [module, id] : module_ids_) new_entries_.modules.push_back({id, module});
}

Catalog::NewEntries Catalog::take_new_entries() {
  const std::lock_guard lock(mutex_);
  return std::exchange(new_entries_, {});
}

std::vector<std::uint32_t> Catalog::frames_of(std::uint32_t chain) {
  const std::lock_guard lock(mutex_);
  return {chains_.begin() + chain, chains_.begin() + chain + chains_[chain - 1]};
}

}  // namespace memtoll::stacks
