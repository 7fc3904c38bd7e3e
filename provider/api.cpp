#include "provider/api.h"

#include <array>
#include <atomic>

namespace weft::provider {
namespace {

std::atomic<const OrtApi*> connected_api;

OrtErrorCode code_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidArgument: return ORT_INVALID_ARGUMENT;
    case ErrorKind::InvalidFile: return ORT_INVALID_GRAPH;
    case ErrorKind::Unsupported: return ORT_NOT_IMPLEMENTED;
    default: return ORT_EP_FAIL;
  }
}

}  // namespace

OrtStatus* connect(const OrtApiBase& base) noexcept {
  connected_api = base.GetApi(ORT_API_VERSION);
  if (connected_api != nullptr) return nullptr;
  std::array<char, 128> message{};
  fmt::format_to_n(message.data(), message.size() - 1,
                   "Weft's provider needs ONNX Runtime 1.{} or later, but this is {}",
                   ORT_API_VERSION, base.GetVersionString());
  return base.GetApi(1)->CreateStatus(ORT_FAIL, message.data());
}

const OrtApi& api() { return *connected_api; }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owner(status, api().ReleaseStatus);
  fail(ErrorKind::InvalidArgument, "{}", api().GetErrorMessage(status));
}

OrtStatus* current_status() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return api().CreateStatus(code_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return api().CreateStatus(ORT_EP_FAIL, "the host is out of memory");
  } catch (const std::exception& error) {
    return api().CreateStatus(ORT_EP_FAIL, error.what());
  } catch (...) {
    return api().CreateStatus(ORT_EP_FAIL, "an unknown exception in Weft's provider");
  }
}

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location where) {
  check(api().Logger_LogMessage(logger, level, message.c_str(), where.file_name(),
                                static_cast<int>(where.line()), "Weft"));
}

}  // namespace weft::provider
