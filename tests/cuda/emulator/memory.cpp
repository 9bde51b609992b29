// Device memory is one range of pages that are inaccessible except while the device works, so that host code which
// follows a device pointer crashes as it would beside a GPU.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "cuda/emulator/emulator.hpp"
#include "lt/core/error.hpp"

namespace lt::emulator {
namespace {

constexpr std::size_t margin = 256;  // Poison on both sides of an allocation; also cudaMalloc's alignment.
constexpr std::size_t poisoned_at_most = std::size_t{1} << 20;  // Huge allocations stay untouched, and so cost nothing.

constexpr index_t huge_page = index_t{2} << 20;

struct arena {
  std::byte* base =
      static_cast<std::byte*>(mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<const std::byte*, std::size_t> sizes;

  // Changing protection takes time for each page in use.
  arena() { madvise(base, capacity, MADV_HUGEPAGE); }

  void protect(int access) const {
    if (sizes.empty()) return;
    const auto& [last, bytes] = *sizes.rbegin();
    const index_t length = divide_up(last + bytes + margin - base, huge_page) * huge_page;
    require<fault>(mprotect(base, length, access) == 0, "mprotect failed");
  }
};

/// Never destroyed, because static vectors may outlive it.
arena& device() {
  static auto* const instance = new arena;
  return *instance;
}

}  // namespace

bool is_poison(const std::byte* first, std::size_t bytes) {
  return *first == std::byte{poison} && std::memcmp(first, first + 1, bytes - 1) == 0;
}

void on_device(const std::function<void()>& work) {
  struct access {
    access() { device().protect(PROT_READ | PROT_WRITE); }
    ~access() { device().protect(PROT_NONE); }
  } const open;
  work();
}

void* allocate(std::size_t bytes) {
  if (bytes > capacity) return nullptr;
  std::byte* memory = device().base + margin;
  for (const auto& [taken, size] : device().sizes) {
    if (memory + bytes + 2 * margin <= taken) break;
    memory = device().base + (taken + size - device().base + 3 * margin - 1) / margin * margin;
  }
  if (memory + bytes + margin > device().base + capacity) return nullptr;
  device().sizes[memory] = bytes;
  on_device([&] {
    std::memset(memory - margin, poison, margin + std::min(bytes, poisoned_at_most));
    std::memset(memory + bytes, poison, margin);
  });
  return memory;
}

void release(void* memory) {
  auto* const first = static_cast<std::byte*>(memory);
  const std::size_t bytes = device().sizes.at(first);
  on_device([&] {
    if (is_poison(first - margin, margin) && is_poison(first + bytes, margin)) return;
    std::fprintf(stderr, "emulator: a kernel wrote outside an allocation of %zu bytes\n", bytes);
    std::abort();  // The caller is a destructor.
  });
  const index_t first_page = divide_up(first - device().base, huge_page);
  const index_t pages = (first + bytes - device().base) / huge_page - first_page;
  if (pages > 0) madvise(device().base + first_page * huge_page, pages * huge_page, MADV_DONTNEED);
  device().sizes.erase(first);
}

bool is_allocated(const void* first, std::size_t bytes) {
  const auto* const address = static_cast<const std::byte*>(first);
  auto found = device().sizes.upper_bound(address);
  if (found == device().sizes.begin()) return false;
  --found;
  return address + bytes <= found->first + found->second;
}

bool is_device_address(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(device().base) < capacity;
}

void check_pointers(const void* kernel, std::size_t bytes) {
  for (std::size_t offset = 0; offset + sizeof(void*) <= bytes && !options.host_pointers; offset += sizeof(void*)) {
    std::byte* word = nullptr;
    std::memcpy(static_cast<void*>(&word), static_cast<const std::byte*>(kernel) + offset, sizeof word);
    const auto address = reinterpret_cast<std::uintptr_t>(word);
    // Small numbers are sizes. Any other number is all but certain to miss the pages that are mapped.
    require<fault>(
        address >> 40 == 0 || is_device_address(word) || msync(word - address % getpagesize(), 1, MS_ASYNC) != 0,
        "a kernel holds a pointer to host memory at byte ", offset);
  }
}

}  // namespace lt::emulator
