// Warp-wide and asynchronous instructions, with the register layouts of NVIDIA's PTX manual.

#include <bit>
#include <cstring>
#include <vector>

#include "cuda/emulator/emulator.hpp"
#include "lt/core/error.hpp"

namespace lt::emulator {
namespace {

constexpr unsigned whole_warp = ~0U;

void check_shared(const void* first) {
  check_alignment(first, 16);
  const auto offset = static_cast<const std::byte*>(first) - here.shared;
  require<fault>(offset >= 0 && offset + 16 <= here.shared_bytes, "an access lies outside the block's shared memory");
}

struct shuffle_operands {
  std::uint64_t value;
  int flip;
  std::uint64_t result;
};

void run_shuffle(void* const* operands, unsigned members) {
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    auto& own = *static_cast<shuffle_operands*>(operands[lane]);
    const int source = lane ^ own.flip;
    require<fault>(source < 32 && ((members >> source) & 1U) != 0, "a shuffle reads a lane outside its mask");
    own.result = static_cast<shuffle_operands*>(operands[source])->value;
  }
}

struct ldmatrix_operands {
  const void* row;
  array<std::uint32_t, 4> result;
};

template <bool Transpose>
void run_ldmatrix(void* const* operands, unsigned) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    std::uint16_t values[8][8];
    unsigned banks = 0;  // In groups of four, which is one row.
    for (int row = 0; row < 8; ++row) {
      const void* const from = static_cast<ldmatrix_operands*>(operands[8 * matrix + row])->row;
      std::memcpy(values[row], from, sizeof values[row]);
      banks |= 1U << (reinterpret_cast<std::uintptr_t>(from) / 16 % 8);
    }
    if (banks != 0xff) ++options.bank_conflicts;
    for (int lane = 0; lane < 32; ++lane) {
      const auto at = [&](int col) -> std::uint32_t {
        return Transpose ? values[col][lane / 4] : values[lane / 4][col];
      };
      static_cast<ldmatrix_operands*>(operands[lane])->result[matrix] = at(lane % 4 * 2) | at(lane % 4 * 2 + 1) << 16;
    }
  }
}

struct mma_operands {
  array<float, 4>* c;
  array<std::uint32_t, 4> a;
  array<std::uint32_t, 2> b;
};

void run_mma(void* const* operands, unsigned) {
  const auto low = [](std::uint32_t word) { return std::bit_cast<float>(word << 16); };
  const auto high = [](std::uint32_t word) { return std::bit_cast<float>(word & 0xffff0000U); };
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < 32; ++lane) {
    const auto& own = *static_cast<mma_operands*>(operands[lane]);
    const int group = lane / 4;
    const int pair = lane % 4 * 2;
    for (int i = 0; i < 4; ++i) {
      a[group + i % 2 * 8][pair + i / 2 * 8] = low(own.a[i]);
      a[group + i % 2 * 8][pair + i / 2 * 8 + 1] = high(own.a[i]);
    }
    for (int i = 0; i < 2; ++i) {
      b[pair + i * 8][group] = low(own.b[i]);
      b[pair + i * 8 + 1][group] = high(own.b[i]);
    }
  }
  float product[16][8] = {};
  for (int k = 0; k < 16; ++k) {
    for (int row = 0; row < 16; ++row) {
      for (int col = 0; col < 8; ++col) product[row][col] += a[row][k] * b[k][col];
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    auto& c = *static_cast<mma_operands*>(operands[lane])->c;
    for (int i = 0; i < 4; ++i) {
      c[i] += product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
      if (machine.on_mma != nullptr) machine.on_mma(c[i]);
    }
  }
}

/// The copies that one thread has started and not yet waited for.
struct copy_queue {
  struct copy {
    void* to;
    const void* from;  ///< Null for zeros.
    int group;
  };
  std::vector<copy> copies;
  int groups = 0;
};

copy_queue queues[1024];

}  // namespace

void check_alignment(const void* address, std::size_t alignment) {
  require<fault>((reinterpret_cast<std::uintptr_t>(address) & (alignment - 1)) == 0, "a misaligned access of ",
                 alignment, " bytes");
}

std::uint64_t shuffle_xor(unsigned members, std::uint64_t value, int flip) {
  shuffle_operands operands{value, flip, 0};
  join_warp(members, run_shuffle, &operands);
  return operands.result;
}

array<std::uint32_t, 4> load_matrices(const void* row, bool transpose) {
  check_shared(row);
  ldmatrix_operands operands{row, {}};
  join_warp(whole_warp, transpose ? run_ldmatrix<true> : run_ldmatrix<false>, &operands);
  return operands.result;
}

void multiply_add(array<float, 4>& c, const array<std::uint32_t, 4>& a, const array<std::uint32_t, 2>& b) {
  mma_operands operands{&c, a, b};
  join_warp(whole_warp, run_mma, &operands);
}

/// A GPU may write at any time until the wait. So the old bytes are lost at once, and the new ones come last.
void copy_async(void* to, const void* from, bool valid) {
  check_shared(to);
  check_alignment(from, 16);
  require<fault>(!is_device_address(from) || is_allocated(from, 16), "cp.async reads outside any allocation");
  std::memset(to, poison, 16);
  copy_queue& queue = queues[here.thread];
  queue.copies.push_back({to, valid ? from : nullptr, queue.groups});
}

void commit_copies() { ++queues[here.thread].groups; }

void wait_copies(int pending) {
  copy_queue& queue = queues[here.thread];
  auto next = queue.copies.begin();
  for (; next != queue.copies.end() && next->group < queue.groups - pending; ++next) {
    if (next->from != nullptr) {
      std::memcpy(next->to, next->from, 16);
    } else {
      std::memset(next->to, 0, 16);
    }
  }
  queue.copies.erase(queue.copies.begin(), next);
}

void forget_copies(int threads) {
  for (int thread = 0; thread < threads; ++thread) {
    queues[thread].copies.clear();
    queues[thread].groups = 0;
  }
}

}  // namespace lt::emulator
