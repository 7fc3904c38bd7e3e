// The C++ API. The Python tests beside this one have the architectures and the formats.
#include <gmock/gmock.h>
#include <weft/llm.h>

#include <fstream>

#include "llm/tiny_gguf.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

class LanguageModelTest : public ::testing::Test {
 protected:
  LanguageModel load(const std::string& bytes) const {
    std::ofstream(folder_.path("model.gguf"), std::ios::binary) << bytes;
    return LanguageModel::load(folder_.path("model.gguf"), device_, {.max_sequences = 2});
  }

  ScratchFolder folder_;
  Device device_ = Device::open("cpu");
};

TEST_F(LanguageModelTest, GreedyTokensAreTheMaximaOfTheLogits) {
  const LanguageModel model = load(tiny_gguf());
  Tokens text{1, 5, 2};
  const Tokens answer = model.generate(text, {.max_tokens = 6, .temperature = 0});
  ASSERT_EQ(answer.size(), 6);
  text.insert(text.end(), answer.begin(), answer.end());
  const std::vector<float> logits = model.logits(text).to_vector<float>();
  for (size_t i = 0; i < answer.size(); ++i) {
    const auto row = std::span(logits).subspan((i + 2) * 8, 8);
    EXPECT_EQ(answer[i], std::ranges::max_element(row) - row.begin());
  }
  EXPECT_THAT(model.text_format().tokenizer, ::testing::HasSubstr(R"("merges":["a b"])"));
}

TEST_F(LanguageModelTest, SubmittedRequestsGoOnBesideABlockingOne) {
  const LanguageModel model = load(tiny_gguf());
  const GenerateOptions options{.max_tokens = 9, .seed = 4};
  const int64_t kept = model.submit({3}, options);
  const int64_t dropped = model.submit({4}, options);
  model.cancel(dropped);
  int left = 4;
  const Tokens start =
      model.generate({3}, options, [&](const GeneratedToken&) { return --left > 0; });
  Tokens answer;
  while (!model.is_idle()) {
    for (const GeneratedToken& each : model.step()) {
      EXPECT_EQ(each.request, kept);
      answer.push_back(each.token);
    }
  }
  ASSERT_EQ(answer.size(), 9);
  EXPECT_EQ(start, Tokens(answer.begin(), answer.begin() + 4));
}

TEST_F(LanguageModelTest, AFileThatEndsEarlyIsRefused) {
  const std::string whole = tiny_gguf();
  for (size_t size = 1; size < whole.size() - 32; size += 37) {
    EXPECT_THAT(error_of([&] { load(whole.substr(0, size)); }), ::testing::HasSubstr("truncated"))
        << size;
  }
}

}  // namespace
}  // namespace weft::testing
