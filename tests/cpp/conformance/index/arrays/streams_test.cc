// Handing arrays to libraries that work on streams of their own.
#include <cstdint>
#include <memory>
#include <vector>

#include "index/arrays/streams.h"
#include "support/device_test.h"

namespace nearfield::test {
namespace {

class Exchange : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!is_gpu() || !is_open()) {
      GTEST_SKIP() << "callers have no streams on this device";
    }
    writer_ = device().make_queue();
    reader_ = device().make_queue();
  }

  /// Gathers a row on the writer's stream, behind a delay.
  [[nodiscard]] Array<float> late_row(const Corpus& corpus, std::int64_t row,
                                      const Array<float>* out = nullptr) {
    const MatrixView rows = on_device(MatrixView::of(&row, 1, 1));
    delay(device(), *writer_);
    return corpus.gather(rows, {.out = out, .stream = writer_->stream()});
  }

  /// Starts to copy an array on the reader's stream, without ordering that after its writer.
  [[nodiscard]] GuardedMemory read_unordered(const Array<float>& array) {
    const std::size_t size = array.size() * sizeof(float);
    const GuardedMemory target(device(), size);
    reader_->copy(target.buffer(), compute::Buffer::borrow(array.data(), size, false));
    return target;
  }

  [[nodiscard]] std::vector<float> finish_reading(const GuardedMemory& target) {
    Cancellation never;
    reader_->finish(never);
    return target.read<float>();
  }

  [[nodiscard]] std::vector<float> row(std::size_t index) const {
    return {stored_[index].begin(), stored_[index].end()};
  }

  const Vectors stored_ = random().vectors(2, 5);
  std::unique_ptr<compute::Queue> writer_;
  std::unique_ptr<compute::Queue> reader_;
};
INSTANTIATE_TEST_SUITE_P(, Exchange, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Exchange, ACopyWaitsForTheArrayAndOutlastsItsNextWrite) {
  const Corpus corpus = make_corpus(stored_);
  const Array<float> array = late_row(corpus, 0);
  const Array<float> copy = index::copy_on_device(array, reader_->stream());
  EXPECT_EQ(to_vector(late_row(corpus, 1, &array)), row(1));
  EXPECT_EQ(to_vector(copy), row(0));
  EXPECT_EQ(copy.location(), array.location());
}

TEST_P(Exchange, AnEmptyArrayCanBeCopied) {
  const Array<float> empty =
      make_corpus(stored_).gather(MatrixView::of(RowNumbers{}), {.output = Output::kDevice});
  EXPECT_TRUE(to_vector(index::copy_on_device(empty, reader_->stream())).empty());
}

TEST_P(Exchange, AnArrayThatIsReadyIsReadOnAnyStreamBeforeItIsOverwritten) {
  const Corpus corpus = make_corpus(stored_);
  const Array<float> array = late_row(corpus, 0);
  index::ready_for_any_stream(array);
  EXPECT_EQ(finish_reading(read_unordered(array)), row(0));

  const RowNumbers next{1};
  const GuardedMemory pending = read_unordered(array);
  EXPECT_EQ(to_vector(corpus.gather(MatrixView::of(next), {.out = &array})), row(1));
  EXPECT_EQ(finish_reading(pending), row(0));
}

TEST_P(Exchange, AFollowerWaitsForItsLeader) {
  const Corpus corpus = make_corpus(stored_);
  const Array<float> array = late_row(corpus, 1);
  index::order_streams(device().location(), writer_->stream(), reader_->stream());
  EXPECT_EQ(finish_reading(read_unordered(array)), row(1));
}

}  // namespace
}  // namespace nearfield::test
