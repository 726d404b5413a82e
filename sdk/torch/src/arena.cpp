#include "arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

namespace engine_sdk::detail {
namespace {

// Kernels choose their path by alignment, so it must be the same for every tensor if results are to be.
constexpr size_t alignment = 64;
constexpr size_t huge_page = size_t{2} << 20U;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

Arena::Arena(AskForMore ask) : ask_(std::move(ask)) {
  // Addresses only: nothing is charged until it is made writable. Less will do under `ulimit -v`.
  const auto physical = static_cast<size_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  for (capacity_ = round_up(2 * physical, huge_page); capacity_ > huge_page;
       capacity_ = round_up(capacity_ / 2, huge_page)) {
    void* mapping =
        ::mmap(nullptr, capacity_ + huge_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) continue;
    mapping_ = static_cast<char*>(mapping);
    const auto address = reinterpret_cast<uintptr_t>(mapping);
    base_ = mapping_ + (round_up(address, huge_page) - address);
    ::madvise(base_, capacity_, MADV_HUGEPAGE);
    return;
  }
  throw std::bad_alloc();
}

Arena::~Arena() { ::munmap(mapping_, capacity_ + huge_page); }

void* Arena::allocate(size_t bytes) {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const size_t size = round_up(bytes > 0 ? bytes : 1, alignment);
  const std::scoped_lock lock(mutex_);
  if (unused_.lower_bound({size, 0}) == unused_.end() && !grow_for(size)) return nullptr;
  const auto [found_size, offset] = unused_.extract(unused_.lower_bound({size, 0})).value();
  blocks_[offset] = {size, false};
  in_use_ += size;
  peak_in_use_ = std::max(peak_in_use_, in_use_);
  if (found_size > size) {
    blocks_[offset + size] = {found_size - size, true};
    unused_.emplace(found_size - size, offset + size);
  }
  return base_ + offset;
}

bool Arena::grow_for(size_t size) {
  const size_t free_at_end = !blocks_.empty() && blocks_.rbegin()->second.is_free ? blocks_.rbegin()->second.size : 0;
  const size_t wanted = round_up(held_ + size - free_at_end, huge_page);
  if (wanted > limit_) limit_ = ask_(wanted);
  if (wanted > limit_ || wanted > capacity_ || ::mprotect(base_ + held_, wanted - held_, PROT_READ | PROT_WRITE) != 0)
    return false;
  mark_free(blocks_.emplace(held_, Block{wanted - held_}).first);
  held_ = wanted;
  return true;
}

void Arena::release(void* block) {
  if (block == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const auto found = blocks_.find(static_cast<size_t>(static_cast<char*>(block) - base_));
  in_use_ -= found->second.size;
  mark_free(found);
}

void Arena::mark_free(std::map<size_t, Block>::iterator block) {
  if (const auto next = std::next(block); next != blocks_.end() && next->second.is_free) {
    unused_.erase({next->second.size, next->first});
    block->second.size += next->second.size;
    blocks_.erase(next);
  }
  if (block != blocks_.begin() && std::prev(block)->second.is_free) {
    const auto previous = std::prev(block);
    unused_.erase({previous->second.size, previous->first});
    previous->second.size += block->second.size;
    blocks_.erase(block);
    block = previous;
  }
  block->second.is_free = true;
  unused_.emplace(block->second.size, block->first);
}

uint64_t Arena::in_use() const {
  const std::scoped_lock lock(mutex_);
  return in_use_;
}

uint64_t Arena::take_peak_in_use() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(peak_in_use_, in_use_);
}

uint64_t Arena::held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

void Arena::set_limit(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
}

}  // namespace engine_sdk::detail
