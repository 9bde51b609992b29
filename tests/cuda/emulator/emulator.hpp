#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>

#include "lt/core/config.hpp"

/// Runs CUDA kernels on one CPU thread, a block at a time, with the block's threads as fibers. A thread runs until it
/// must wait, and then the first one that can run takes over, so warps drift as far apart as their barriers allow.
namespace lt::emulator {

/// Something that is an error or undefined on a GPU.
struct fault : std::logic_error {
  using std::logic_error::logic_error;
};

struct settings {
  bool reverse;                ///< Blocks and threads run from last to first. Setting LT_EMULATOR_REVERSE turns it on.
  int last_blocks = 0;         ///< If positive, only so many blocks at the end of each grid run.
  bool host_pointers = false;  ///< Kernels may hold them. Thrust's own allocator gives host memory here.
  index_t bank_conflicts = 0;  ///< Counts the matrices that ldmatrix could not read in one pass.
  index_t launches = 0;        ///< Counts the kernels that the host has launched or recorded,
  index_t graph_launches = 0;  ///< and likewise the graphs.
};
extern settings options;

/// Where the running thread is.
struct place {
  int thread;
  int block;
  int blocks;
  std::byte* shared;
  int shared_bytes;
};
extern place here;

// block.cpp: threads and how they wait for each other.

void run_grid(const std::function<void()>& kernel, int blocks, int threads, int shared_bytes);
void sync_block();

/// Computes the results of a warp-wide instruction, given the operands of each lane that takes part.
using warp_instruction = void (*)(void* const* operands, unsigned members);

/// Waits until all `members` of this warp have come with the same instruction, which then runs once.
void join_warp(unsigned members, warp_instruction instruction, void* operands);

// instructions.cpp

void check_alignment(const void* address, std::size_t alignment);
std::uint64_t shuffle_xor(unsigned members, std::uint64_t value, int flip);
void copy_async(void* to, const void* from, bool valid);
void commit_copies();
void wait_copies(int pending);
void forget_copies(int threads);
array<std::uint32_t, 4> load_matrices(const void* row, bool transpose);
void multiply_add(array<float, 4>& c, const array<std::uint32_t, 4>& a, const array<std::uint32_t, 2>& b);

// memory.cpp: device memory, which the host cannot touch.

inline constexpr std::size_t capacity = std::size_t{16} << 30;

/// Bytes of uninitialised memory. They make a NaN in every floating-point type.
inline constexpr int poison = 0xff;

bool is_poison(const std::byte* first, std::size_t bytes);

/// Null if the device is full.
void* allocate(std::size_t bytes);

/// Ends the program if the bytes next to the allocation were overwritten.
void release(void* memory);

/// Whether the range lies within one allocation.
bool is_allocated(const void* first, std::size_t bytes);

/// Whether the address is in the range that `allocate` serves. Vectors with Thrust's own allocator lie outside it.
bool is_device_address(const void* address);

/// @throws fault if a word of the kernel is an address of host memory.
void check_pointers(const void* kernel, std::size_t bytes);

/// Calls `work` with device memory readable and writable.
void on_device(const std::function<void()>& work);

// runtime.cpp: the CUDA runtime's functions.

/// Runs `work` on the device after all earlier work, or adds it to the graph that is being captured.
void submit(cudaStream_t stream, std::function<void()> work);

cudaError_t launch(std::function<void()> kernel, unsigned blocks, int threads, int shared_bytes, int allowed_bytes,
                   cudaStream_t stream);

}  // namespace lt::emulator
