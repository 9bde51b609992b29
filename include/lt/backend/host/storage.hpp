#pragma once

#include <atomic>
#include <cstddef>

namespace lt {

/// Memory that a program offers for the host's buffers of 4 MiB and more, such as mapped files. Any thread may call it.
class large_storage {
 public:
  /// Null, or the program's. It must stay installed for as long as any of its memory is in use.
  inline static std::atomic<large_storage*> installed = nullptr;

  virtual ~large_storage() = default;

  /// Memory that starts on a page, or null to leave this buffer to the heap.
  virtual void* allocate(std::size_t bytes) = 0;

  /// False if `memory` is not its own.
  virtual bool release(void* memory) noexcept = 0;
};

}  // namespace lt
