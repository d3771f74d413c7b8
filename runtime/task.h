#pragma once

#include <cstddef>
#include <utility>

namespace trpc {

// A piece of work that can be queued without allocating. It is in at most one queue at a time, and whoever posts it
// keeps it alive until Run() begins; from then on the runtime does not touch it, so it may destroy itself.
class Task {
 public:
  virtual void Run() noexcept = 0;

 protected:
  Task() = default;
  Task(const Task&) = default;
  Task& operator=(const Task&) = default;
  ~Task() = default;

 private:
  friend class TaskList;
  Task* next_ = nullptr;
};

// First in, first out. Not thread-safe.
class TaskList {
 public:
  TaskList() = default;
  explicit TaskList(Task& task) { Push(task); }
  TaskList(TaskList&& other) noexcept { Append(other); }
  TaskList& operator=(TaskList&&) = delete;
  ~TaskList() = default;

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  void Push(Task& task) {
    (empty() ? head_ : tail_->next_) = &task;
    tail_ = &task;
    ++size_;
  }

  // Moves all of `other` to the end.
  void Append(TaskList& other) {
    if (other.empty()) return;
    (empty() ? head_ : tail_->next_) = other.head_;
    tail_ = other.tail_;
    size_ += std::exchange(other.size_, 0);
  }

  // Null if empty.
  Task* Pop() {
    if (empty()) return nullptr;
    --size_;
    return std::exchange(head_, head_->next_);
  }

  // The first `most` tasks, or all if there are fewer.
  TaskList PopUpTo(size_t most) {
    TaskList taken;
    if (size_ <= most) taken.Append(*this);
    while (!empty() && taken.size() < most) taken.Push(*Pop());
    return taken;
  }

 private:
  Task* head_ = nullptr;
  Task* tail_ = nullptr;
  size_t size_ = 0;
};

}  // namespace trpc
