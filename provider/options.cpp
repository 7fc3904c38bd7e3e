#include "provider/options.h"

#include <charconv>
#include <map>

namespace weft::provider {
namespace {

std::map<std::string, std::string> given_options(const OrtSessionOptions* session) {
  constexpr std::string_view kPrefix = "ep.weftexecutionprovider.";
  const Owned<OrtKeyValuePairs> entries(
      get<OrtKeyValuePairs*>(api().GetSessionOptionsConfigEntries, session),
      api().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  api().GetKeyValuePairs(entries.get(), &keys, &values, &count);
  std::map<std::string, std::string> given;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    if (key.starts_with(kPrefix)) given.emplace(key.substr(kPrefix.size()), values[i]);
  }
  return given;
}

int adapter_of(std::string_view text) {
  int adapter = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), adapter);
  if (error == std::errc() && end == text.data() + text.size() && adapter >= 0) return adapter;
  fail(ErrorKind::InvalidArgument, "the option 'adapter' is an index, not '{}'", text);
}

}  // namespace

Options read_options(const OrtSessionOptions* session, const OrtKeyValuePairs* metadata) {
  std::map<std::string, std::string> given = given_options(session);
  // An adapter's index means another GPU on another backend.
  if (given.try_emplace("device", api().GetKeyValue(metadata, "device")).second) {
    if (const char* adapter = api().GetKeyValue(metadata, "adapter")) {
      given.try_emplace("adapter", adapter);
    }
  }
  Options options;
  for (const auto& [name, value] : given) {
    if (name == "device") {
      options.device = value;
    } else if (name == "adapter") {
      options.adapter = adapter_of(value);
    } else if (name != "precision") {
      fail(ErrorKind::InvalidArgument,
           "{} has no option '{}'; it takes device, adapter and precision", kProviderName, name);
    } else if (value == "f16") {
      options.precision = Precision::F16;
    } else if (value != "f32") {
      fail(ErrorKind::InvalidArgument, "the option 'precision' is f32 or f16, not '{}'", value);
    }
  }
  return options;
}

}  // namespace weft::provider
