#include "runtime/device/gl/context.h"

namespace weft::device::gl {

const std::optional<Error>& Context::loss() {
  if (!loss_ && is_lost()) {
    loss_.emplace(ErrorKind::Device, "the device was lost: its GL context was lost or reset");
  }
  return loss_;
}

void Context::check_loss() {
  loss();
  check_known_loss();
}

void Context::report(GLenum error, std::string_view what) {
  // A driver keeps a flag for each kind of error, and one left set would fail the next check.
  constexpr int kMaxFlags = 8;
  bool is_out_of_memory = error == GL_OUT_OF_MEMORY;
  for (int i = 0; i < kMaxFlags; ++i) is_out_of_memory |= gl().GetError() == GL_OUT_OF_MEMORY;
  check_loss();
  if (is_out_of_memory) fail(ErrorKind::OutOfMemory, "{}: out of memory", what);
  fail(ErrorKind::Device, "{}: GL error {:#06x}", what, error);
}

Current::Current(Context& context, std::nothrow_t) {
  if (context.depth_ == 0 && !context.enter()) return;
  ++context.depth_;
  context_ = &context;
}

Current::Current(Context& context) : Current(context, std::nothrow) {
  if (context_ != nullptr) return;
  fail(ErrorKind::Device,
       "cannot make the GL context current: it was lost, or this thread holds a GLX context");
}

Current::~Current() {
  if (context_ != nullptr && --context_->depth_ == 0) context_->leave();
}

}  // namespace weft::device::gl
