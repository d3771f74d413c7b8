#pragma once

// A row of counters of which each thread has its own copy, made when it first counts. Only that thread writes the copy,
// so counting is a plain addition; readers add the copies up. The copy of a thread that has ended passes, with its
// counts, to the next thread with that number.

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "trpc/internal/observe/this_thread.h"

namespace trpc::internal {

class Tally {
 public:
  using Cell = std::atomic<uint64_t>;

  // One thread's copy. It must not be kept across a wait.
  class Row {
   public:
    explicit Row(Cell* cells) : cells_(cells) {}
    void Add(size_t column, uint64_t amount = 1) const { Store(column, Load(column) + amount); }
    // For a column that holds a double.
    void AddReal(size_t column, double amount) const {
      Store(column, std::bit_cast<uint64_t>(std::bit_cast<double>(Load(column)) + amount));
    }

   private:
    uint64_t Load(size_t column) const { return cells_[column].load(std::memory_order_relaxed); }
    void Store(size_t column, uint64_t value) const { cells_[column].store(value, std::memory_order_relaxed); }

    Cell* cells_;
  };

  explicit Tally(size_t columns);
  ~Tally();

  Row RowOf(const ObservingThread& thread = ObservingThread::Current()) {
    // The size is published after the table that has it.
    const uint32_t number = thread.number();
    Cell* cells =
        number < size_.load(std::memory_order_acquire) ? table_.load(std::memory_order_acquire)[number] : nullptr;
    return Row(cells != nullptr ? cells : AddRow(number));
  }

  std::vector<uint64_t> Sum() const;
  double SumReal(size_t column) const;

 private:
  Cell* AddRow(uint32_t number);

  std::atomic<size_t> size_ = 0;
  std::atomic<Cell**> table_ = nullptr;
  const size_t columns_;
  mutable std::mutex mutex_;
  // The last is current. Threads may still be reading the others, which together are smaller.
  std::vector<std::vector<Cell*>> tables_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace trpc::internal
