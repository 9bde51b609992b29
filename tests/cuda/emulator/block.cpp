#include <algorithm>
#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <exception>
#include <utility>
#include <vector>

#include "cuda/emulator/emulator.hpp"
#include "lt/core/error.hpp"

namespace lt::emulator {

settings options{.reverse = std::getenv("LT_EMULATOR_REVERSE") != nullptr};
place here{};

namespace {

using boost::context::fiber;

constexpr int max_threads = 1024;
constexpr int shared_margin = 1024;

/// Runs the threads of one block after another. A fiber whose thread ends takes the next new thread itself, so a kernel
/// that never waits costs one call a thread.
class scheduler {
 public:
  void run_block(const std::function<void()>& kernel, int threads) {
    kernel_ = &kernel;
    threads_ = running_ = threads;
    at_barrier_ = 0;
    std::fill_n(fiber_of_, threads, nullptr);
    std::fill_n(joined_, max_threads / 32, 0);
    wake_all();
    pass_on();
    if (running_ == 0) return;

    idle_.clear();
    fibers_.clear();  // Unwinds the threads that still wait.
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    fail<fault>(running_, " threads wait at a barrier or a warp instruction that the others never reach");
  }

  void sync_block() {
    sleep(here.thread);
    if (++at_barrier_ == threads_) {
      at_barrier_ = 0;
      wake_all();
    }
    pass_on();
  }

  void join_warp(unsigned members, warp_instruction instruction, void* operands) {
    const int warp = here.thread / 32;
    const unsigned self = 1U << (here.thread % 32);
    require<fault>((members & self) != 0, "thread ", here.thread, " is not in the mask of its warp instruction");
    operands_[here.thread] = operands;
    meeting_[here.thread] = {members, instruction};
    joined_[warp] |= self;
    sleep(here.thread);
    if ((joined_[warp] & members) == members) {
      const int first = warp * 32;
      for (unsigned rest = members; rest != 0; rest &= rest - 1) {
        require<fault>(meeting_[first + std::countr_zero(rest)] == meeting_[here.thread],
                       "the lanes of a warp meet with different masks or instructions");
      }
      instruction(operands_ + first, members);
      joined_[warp] &= ~members;
      ready_[warp] |= members;
      ready_warps_ |= 1U << warp;
    }
    pass_on();
  }

 private:
  void wake_all() {
    ready_warps_ = 0;
    for (int warp = 0; warp * 32 < threads_; ++warp) {
      ready_[warp] = ~0U >> std::max(0, (warp + 1) * 32 - threads_);
      ready_warps_ |= 1U << warp;
    }
  }

  void sleep(int thread) {
    ready_[thread / 32] &= ~(1U << (thread % 32));
    if (ready_[thread / 32] == 0) ready_warps_ &= ~(1U << (thread / 32));
  }

  static int first_of(unsigned bits) { return options.reverse ? 31 - std::countl_zero(bits) : std::countr_zero(bits); }

  /// Continues with the first thread that can run, or with `run_block` if there is none.
  void pass_on() {
    if (ready_warps_ == 0) {
      switch_to(&launcher_);
      return;
    }
    const int warp = first_of(ready_warps_);
    here.thread = warp * 32 + first_of(ready_[warp]);
    fiber*& next = fiber_of_[here.thread];
    if (next == nullptr) next = idle_fiber();
    switch_to(next);
  }

  void switch_to(fiber* next) {
    if (next == current_) return;
    previous_ = std::exchange(current_, next);
    fiber suspended = std::move(*next).resume();
    *previous_ = std::move(suspended);
  }

  fiber* idle_fiber() {
    if (idle_.empty()) {
      // Stacks of equal size would all have their tops in the same cache sets.
      const std::size_t stagger = fibers_.size() % 32 * 256;
      boost::context::protected_fixedsize_stack stacks(std::size_t{256} << 10);
      const auto stack = stacks.allocate();
      const boost::context::preallocated space(static_cast<char*>(stack.sp) - stagger, stack.size - stagger, stack);
      return &fibers_.emplace_back(std::allocator_arg, space, stacks, [this](fiber&& suspended) -> fiber {
        *previous_ = std::move(suspended);
        while (true) run_thread();
      });
    }
    fiber* const found = idle_.back();
    idle_.pop_back();
    return found;
  }

  void run_thread() {
    try {
      (*kernel_)();
      --running_;
      sleep(here.thread);
    } catch (const fault&) {
      failure_ = std::current_exception();
      ready_warps_ = 0;
    }
    idle_.push_back(current_);
    pass_on();
  }

  const std::function<void()>* kernel_ = nullptr;
  int threads_ = 0;
  int running_ = 0;
  int at_barrier_ = 0;
  unsigned ready_warps_ = 0;
  unsigned ready_[max_threads / 32] = {};
  unsigned joined_[max_threads / 32] = {};
  void* operands_[max_threads] = {};
  std::pair<unsigned, warp_instruction> meeting_[max_threads] = {};
  fiber* fiber_of_[max_threads] = {};
  std::deque<fiber> fibers_;
  std::vector<fiber*> idle_;
  fiber launcher_;
  fiber* current_ = &launcher_;
  fiber* previous_ = nullptr;
  std::exception_ptr failure_;
};

scheduler block;
alignas(128) std::byte shared_memory[100 * 1024 + shared_margin];

}  // namespace

void run_grid(const std::function<void()>& kernel, int blocks, int threads, int shared_bytes) {
  const int first = options.last_blocks > 0 ? std::max(0, blocks - options.last_blocks) : 0;
  for (int i = first; i < blocks; ++i) {
    here = {0, options.reverse ? blocks - 1 - (i - first) : i, blocks, shared_memory, shared_bytes};
    std::memset(shared_memory, poison, shared_bytes + shared_margin);
    forget_copies(threads);
    block.run_block(kernel, threads);
    require<fault>(is_poison(shared_memory + shared_bytes, shared_margin), "a block wrote past its shared memory");
  }
}

void sync_block() { block.sync_block(); }

void join_warp(unsigned members, warp_instruction instruction, void* operands) {
  block.join_warp(members, instruction, operands);
}

}  // namespace lt::emulator
