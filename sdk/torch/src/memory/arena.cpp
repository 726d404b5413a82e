#include "memory/arena.hpp"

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
  // On traces of real steps, the best fit wasted up to 43% and the first fit mostly 10%.
  auto gap = std::ranges::find_if(gaps_, [&](const auto& one) { return one.second >= size; });
  if (gap == gaps_.end()) {
    if (!grow_for(size)) return nullptr;
    gap = std::prev(gaps_.end());
  }
  auto rest = gaps_.extract(gap);
  const size_t offset = rest.key();
  rest.key() += size;
  rest.mapped() -= size;
  if (rest.mapped() > 0) gaps_.insert(std::move(rest));
  blocks_.emplace(offset, size);
  in_use_ += size;
  peak_in_use_ = std::max(peak_in_use_, in_use_);
  return base_ + offset;
}

bool Arena::grow_for(size_t size) {
  const bool ends_in_gap = !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == held_;
  const size_t wanted = round_up((ends_in_gap ? gaps_.rbegin()->first : held_) + size, huge_page);
  if (wanted > limit_) limit_ = ask_(wanted);
  if (wanted > limit_ || wanted > capacity_ || ::mprotect(base_ + held_, wanted - held_, PROT_READ | PROT_WRITE) != 0)
    return false;
  merge_with_neighbours(gaps_.emplace(held_, wanted - held_).first);
  held_ = wanted;
  return true;
}

void Arena::release(void* block) {
  if (block == nullptr) return;
  const std::scoped_lock lock(mutex_);
  auto freed = blocks_.extract(static_cast<size_t>(static_cast<char*>(block) - base_));
  in_use_ -= freed.mapped();
  merge_with_neighbours(gaps_.insert(std::move(freed)).position);
}

void Arena::merge_with_neighbours(Sizes::iterator gap) {
  const auto absorb_next = [&](Sizes::iterator one) {
    const auto next = std::next(one);
    if (next == gaps_.end() || one->first + one->second != next->first) return;
    one->second += next->second;
    gaps_.erase(next);
  };
  absorb_next(gap);
  if (gap != gaps_.begin()) absorb_next(std::prev(gap));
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
