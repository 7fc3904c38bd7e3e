#include "provider/provider.h"

#include "provider/allocator.h"
#include "provider/kernel.h"
#include "provider/partition.h"

namespace weft::provider {

Provider::Provider(EnginePtr engine, Precision precision, DeviceMemory& memory,
                   const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION},
      engine_(std::move(engine)),
      precision_(precision),
      memory_(memory),
      logger_(logger) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* base, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(base)->claim(graph, support); });
  };
  Compile = [](OrtEp* base, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return guarded([&] {
      static_cast<Provider*>(base)->compile({graphs, count}, {fused, count}, {results, count});
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count))
      delete static_cast<Kernel*>(kernel);
  };
  // The factory releases it.
  CreateAllocator = [](OrtEp* base, const OrtMemoryInfo* info, OrtAllocator** result) noexcept {
    const auto& self = *static_cast<Provider*>(base);
    return guarded([&] {
      *result = info == nullptr
                    ? nullptr
                    : std::make_unique<Allocator>(self.memory_, info, self.engine_).release();
    });
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  const auto [groups, refusals] = partition(graph, engine_->target().has_compute);
  for (const std::string& refusal : refusals) {
    if (!logged_refusals_.insert(refusal).second) continue;
    log(logger_, ORT_LOGGING_LEVEL_INFO, "Weft leaves node " + refusal);
  }
  const OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
  for (const Nodes& group : groups) {
    check(
        ep_api().EpGraphSupportInfo_AddNodesToFuse(support, group.data(), group.size(), &options));
  }
}

void Provider::compile(std::span<const OrtGraph*> graphs, std::span<const OrtNode*> fused,
                       std::span<OrtNodeComputeInfo*> results) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (size_t i = 0; i < graphs.size(); ++i) {
    kernels.push_back(
        std::make_unique<Kernel>(graphs[i], fused[i], engine_, precision_, memory_, logger_));
    log(logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("Weft runs {} nodes as one, on {} ({})", nodes_of(graphs[i]).size(),
                    engine_->info().name, engine_->info().backend));
  }
  for (size_t i = 0; i < kernels.size(); ++i) results[i] = kernels[i].release();
}

}  // namespace weft::provider
