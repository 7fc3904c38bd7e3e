// The public LanguageModel: a lock around llm::Generator, and the waiting that it leaves to its
// caller.
#include <weft/llm.h>

#include <mutex>
#include <set>

#include "llm/generator.h"
#include "llm/native/open.h"
#include "tensor/context.h"

namespace weft {

struct detail::LoadedLanguageModel {
  LoadedLanguageModel(const std::string& path, Device on, const LanguageModelOptions& options)
      : device(std::move(on)),
        engine(TensorContext::of(device).engine()),
        generator(llm::open_checkpoint(path), engine, options) {
    while (generator.compile_next()) continue;
    engine.trim();
  }

  std::unique_lock<std::mutex> lock() {
    engine.check_process();
    return std::unique_lock(mutex);
  }

  /// Waits for the oldest step, without the lock, unless `owner` has results already.
  std::vector<llm::Event> step(const std::function<bool(int64_t request)>& owner) {
    std::unique_lock held = lock();
    std::vector<llm::Event> taken;
    const auto collect = [&] {
      for (llm::Event& event : generator.advance()) undelivered.push_back(std::move(event));
      const auto own = std::ranges::stable_partition(
          undelivered, [&](const llm::Event& event) { return !owner(event.request); });
      taken.assign(own.begin(), own.end());
      undelivered.erase(own.begin(), own.end());
    };
    collect();
    if (const std::optional<Readback> awaited = generator.awaited(); awaited && taken.empty()) {
      held.unlock();
      engine.await(*awaited);
      held.lock();
      collect();
    }
    return taken;
  }

  void cancel(int64_t request) {
    const auto held = lock();
    generator.cancel(request);
    followed.erase(request);
    std::erase_if(undelivered, [&](const llm::Event& event) { return event.request == request; });
  }

  /// Runs a request whose events `LanguageModel::step` does not give, until `on_event` returns
  /// false.
  void follow(llm::Request request, const std::function<bool(const llm::Event&)>& on_event) {
    std::unique_lock held = lock();
    const int64_t number = *followed.insert(generator.submit(std::move(request))).first;
    held.unlock();
    try {
      for (bool goes_on = true; goes_on;) {
        for (const llm::Event& event : step([&](int64_t other) { return other == number; })) {
          if (event.finish == Finish::Failed) throw Error(event.error_kind, event.error);
          goes_on = goes_on && on_event(event) && event.finish == Finish::None;
        }
      }
    } catch (...) {
      cancel(number);
      throw;
    }
    cancel(number);
  }

  Device device;
  engine::Engine& engine;
  std::mutex mutex;
  llm::Generator generator;
  std::vector<llm::Event> undelivered;
  std::set<int64_t> followed;
};

LanguageModel LanguageModel::load(const std::string& path, const Device& device,
                                  const LanguageModelOptions& options) {
  return LanguageModel(std::make_shared<detail::LoadedLanguageModel>(path, device, options));
}

const LanguageModelInfo& LanguageModel::info() const { return loaded_->generator.info(); }
TextFormat LanguageModel::text_format() const { return loaded_->generator.text_format(); }

ModelStatistics LanguageModel::statistics() const {
  const auto held = loaded_->lock();
  return loaded_->generator.statistics();
}

Tokens LanguageModel::generate(const Tokens& prompt, const GenerateOptions& options,
                               const std::function<bool(const GeneratedToken&)>& on_token) const {
  Tokens answer;
  loaded_->follow({prompt, options}, [&](const llm::Event& event) {
    answer.push_back(event.token);
    return !on_token || on_token(event);
  });
  return answer;
}

int64_t LanguageModel::submit(const Tokens& prompt, const GenerateOptions& options) const {
  const auto held = loaded_->lock();
  return loaded_->generator.submit({prompt, options});
}

std::vector<GeneratedToken> LanguageModel::step() const {
  const std::vector<llm::Event> events =
      loaded_->step([&](int64_t request) { return !loaded_->followed.contains(request); });
  return {events.begin(), events.end()};
}

void LanguageModel::cancel(int64_t request) const { loaded_->cancel(request); }

bool LanguageModel::is_idle() const {
  const auto held = loaded_->lock();
  return loaded_->generator.is_idle() && loaded_->undelivered.empty();
}

Array LanguageModel::logits(const Tokens& tokens) const {
  std::vector<std::byte> bytes;
  loaded_->follow({.prompt = tokens, .wants_logits = true}, [&](const llm::Event& event) {
    bytes.insert(bytes.end(), event.logits.bytes().begin(), event.logits.bytes().end());
    return true;
  });
  return {DType::F32, {std::ssize(tokens), info().vocabulary}, std::move(bytes)};
}

}  // namespace weft
