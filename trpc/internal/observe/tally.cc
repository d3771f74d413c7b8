#include "trpc/internal/observe/tally.h"

namespace trpc::internal {
namespace {

// A cache line's worth on each side of a row keeps other threads' data away.
constexpr size_t kMargin = 64 / sizeof(Tally::Cell);

}  // namespace

Tally::Tally(size_t columns) : columns_(columns) {}

Tally::~Tally() = default;

Tally::Cell* Tally::AddRow(uint32_t number) {
  const std::lock_guard lock(mutex_);
  if (number >= size_) {
    std::vector<Cell*> grown = tables_.empty() ? std::vector<Cell*>() : tables_.back();
    grown.resize(std::bit_ceil(size_t{number} + 1));
    table_ = tables_.emplace_back(std::move(grown)).data();
    size_ = tables_.back().size();
  }
  return tables_.back()[number] = &rows_.emplace_back(kMargin + columns_ + kMargin)[kMargin];
}

std::vector<uint64_t> Tally::Sum() const {
  std::vector<uint64_t> sums(columns_);
  const std::lock_guard lock(mutex_);
  for (const std::vector<Cell>& row : rows_) {
    for (size_t column = 0; column < columns_; ++column) {
      sums[column] += row[kMargin + column].load(std::memory_order_relaxed);
    }
  }
  return sums;
}

double Tally::SumReal(size_t column) const {
  double sum = 0;
  const std::lock_guard lock(mutex_);
  for (const std::vector<Cell>& row : rows_) {
    sum += std::bit_cast<double>(row[kMargin + column].load(std::memory_order_relaxed));
  }
  return sum;
}

}  // namespace trpc::internal
