#pragma once

namespace trpc::internal {

// Protobuf logs a line for each string that is not UTF-8, so a peer could fill a disk, or block the workers on a full
// pipe. After this only the 1st, 2nd, 4th, 8th... such line is written. Other lines go where they did, and a handler
// that the program sets later replaces this one. Call it before there are threads. Returns false from protobuf 22 on,
// which logs through Abseil and so takes no filter.
bool ThinProtobufLog();

}  // namespace trpc::internal
