#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/message.h>

#include <array>
#include <cstddef>

#include "trpc/runtime/internal/depot.h"
#include "trpc/service.h"

namespace trpc::internal {

// A handler's request and reply, pooled with their arena. The next call of the same method gets them cleared rather
// than rebuilt, with their strings and repeated fields still allocated. They are rebuilt often enough that they never
// hold much more than recent calls have needed.
class Messages : public PoolItem {
 public:
  static Messages& Take(const Method& method, size_t request_size);
  // `size` is how many bytes both messages took on the wire, or kUnknownSize.
  void Return(size_t size);
  static constexpr size_t kUnknownSize = size_t{1} << 40;

  google::protobuf::Message& request() { return *request_; }
  google::protobuf::Message& reply() { return *reply_; }

 private:
  void Discard();

  const google::protobuf::Message* request_prototype_ = nullptr;
  const google::protobuf::Message* reply_prototype_ = nullptr;
  google::protobuf::Message* request_ = nullptr;
  google::protobuf::Message* reply_ = nullptr;
  size_t churn_ = 0;  // Bytes that have passed through since they were built.
  bool large_ = false;
  alignas(std::max_align_t) std::array<char, 1024> first_block_;
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
};

}  // namespace trpc::internal
