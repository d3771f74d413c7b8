#include "trpc/runtime/internal/resume_point.h"

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

void ReleaseFrom(Worker* caller, Group& group) {
  if (caller != nullptr && &caller->group().handlers() == &group) {
    caller->ReleaseResumePoint();
  } else {
    ++group.released_outside();
  }
}

}  // namespace

ResumePoint ResumePoint::Here() {
  Worker* worker = Worker::Current();
  return worker != nullptr ? worker->MakeResumePoint() : ResumePoint();
}

void ResumePoint::Post(Task& task) && {
  Group& group = *std::exchange(group_, nullptr);
  Worker* caller = Worker::Current();
  if (target_ == &group) {
    group.Post(task, caller);
  } else {
    static_cast<Worker*>(target_)->Post(task, caller);
  }
  // Last: until here the runtime cannot be destroyed.
  ReleaseFrom(caller, group);
}

void ResumePoint::Release(Group& group) { ReleaseFrom(Worker::Current(), group); }

}  // namespace trpc::internal
