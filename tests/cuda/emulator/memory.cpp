// Device memory is one range of pages that are inaccessible except while the device works, so that host code which
// follows a device pointer crashes as it would beside a GPU.

#include <sys/mman.h>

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

struct arena {
  std::byte* base =
      static_cast<std::byte*>(mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<const std::byte*, std::size_t> sizes;

  void protect(int access) const {
    if (sizes.empty()) return;
    const auto& [last, bytes] = *sizes.rbegin();
    require<fault>(mprotect(base, last + bytes + margin - base, access) == 0, "mprotect failed");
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

}  // namespace lt::emulator
