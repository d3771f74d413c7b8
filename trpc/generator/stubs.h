#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace trpc::generator {

// The text of X.trpc.pb.h and X.trpc.pb.cc for X.proto.
std::string StubHeader(const google::protobuf::FileDescriptor& file);
std::string StubSource(const google::protobuf::FileDescriptor& file);

}  // namespace trpc::generator
