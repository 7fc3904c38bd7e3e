#include "web/wasm/calls.h"

#include <cstdlib>

#include "web/wasm/reports.h"

namespace weft::web {

const char* answer(const std::function<Json()>& action) {
  static Json reply;
  try {
    reply = Json::object({{"value", action()}});
  } catch (const std::exception&) {
    reply = Json::object({{"error", current_error()}});
  }
  return reply.c_str();
}

const char* perform(const std::function<void()>& action) {
  return answer([&] {
    action();
    return Json();
  });
}

FileBytes adopt(std::byte* block, size_t size) {
  return {{block, size}, std::shared_ptr<std::byte>(block, std::free)};
}

}  // namespace weft::web
