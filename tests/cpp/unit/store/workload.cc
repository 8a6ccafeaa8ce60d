#include "unit/store/workload.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <optional>
#include <utility>

namespace nearfield::test {

CollectionOptions modelled(bool maps) {
  return {.metric = Metric::kEuclidean,
          .index = Hnsw{.m = 3, .ef_construction = 6},
          .device = "cpu",
          .mmap = maps};
}

Collection open_reader(const std::filesystem::path& path) {
  return Collection(path, {.device = "cpu", .read_only = true});
}

Collection open_writer(const std::filesystem::path& path) {
  return Collection(path, {.device = "cpu"});
}

std::vector<Step> workload() {
  Random random(7);
  std::vector<Step> steps;
  const auto last = [&] { return model_after(steps, steps.size()); };
  const auto change = [&](Write kind, std::size_t batch) {
    const Model before = last();
    Step step;
    do {
      step = step_of(kind, before, random_ids(batch, 150, random), random);
    } while (step.after.records == before.records);
    steps.push_back(std::move(step));
  };
  change(Write::kAdd, 120);
  change(Write::kUpdate, 30);
  change(Write::kUpsert, 10);

  const auto backup = std::make_shared<const TemporaryFile>();
  const Model saved = last();
  Collection source(modelled());
  for (const Step& step : steps) {
    step.write(source);
  }
  source.backup(backup->path());

  change(Write::kUpdateWhere, 0);
  change(Write::kUpsert, 120);
  change(Write::kRemove, 20);
  steps.push_back({[](Collection& collection) { collection.clear(); }, {}});
  change(Write::kAdd, 40);
  steps.push_back({[=](Collection& collection) {
                     // An empty write frees the lock that a failed truncation may have kept.
                     collection.update({}, {});
                     Collection::restore(backup->path(), collection.info().path.value());
                   },
                   saved});
  change(Write::kUpsert, 5);
  steps.push_back({[](Collection& collection) { collection.set_index(Hnsw{.m = 2}); }, last()});
  change(Write::kUpdate, 10);
  steps.push_back({[](Collection& collection) { collection.compact(); }, last()});
  change(Write::kAdd, 4);

  const auto put = [&](Write kind, const Strings& ids) {
    steps.push_back(step_of(kind, last(), ids, random));
  };
  const auto settle = [&] {
    steps.push_back({[](Collection& collection) { collection.settle(); }, last()});
  };
  // Each write is too small to link or compact by itself. The last rows are left for `close`.
  put(Write::kAdd, numbered(7, 200));
  put(Write::kAdd, numbered(7, 210));
  settle();
  put(Write::kUpsert, numbered(70));
  put(Write::kUpsert, numbered(70));
  settle();
  put(Write::kAdd, numbered(8, 220));
  put(Write::kAdd, numbered(8, 230));
  return steps;
}

std::vector<Step> padded_workload() {
  constexpr std::size_t kSteps = 22;
  Random random(8);
  std::vector<Step> steps;
  steps.reserve(kSteps);
  for (std::size_t i = 0; i < kSteps; ++i) {
    steps.push_back(
        step_of(Write::kUpsert, model_after(steps, i), numbered(i == 19 ? 200 : 1, i), random));
  }
  return steps;
}

Model model_after(const std::vector<Step>& steps, std::size_t count) {
  count = std::min(count, steps.size());
  return count > 0 ? steps[count - 1].after : Model{};
}

void unpack(const Image& image, const TemporaryFile& file) {
  for (const auto& [name, bytes] : image) {
    std::ofstream(file.folder() / name, std::ios::binary) << bytes;
  }
}

::testing::AssertionResult recovers(const Image& image, const Model& one, const Model& other) try {
  const TemporaryFile file;
  unpack(image, file);
  Collection reader = open_reader(file.path());
  Model model = one;
  if (!one.matches(reader)) {
    model = other;
    if (::testing::AssertionResult result = other.matches(reader); !result) {
      return result;
    }
  }
  if (Collection::check(file.path()) != model.records.size()) {
    return ::testing::AssertionFailure() << "the check counts other records";
  }
  Collection writer = open_writer(file.path());
  writer.upsert({"new"}, Vectors(1, Model::kDim).view(), {R"({"group":0})"});
  writer.close();
  model.records["new"] = {std::vector<float>(Model::kDim), 0};
  if (!file.is_alone()) {
    return ::testing::AssertionFailure() << "a temporary file outlasts the next writer";
  }
  reader.refresh();
  return model.matches(reader) << " after the next write";
} catch (const Error& error) {
  return ::testing::AssertionFailure() << error.what();
}

Contents contents_of(const Collection& collection) {
  Contents contents;
  RecordCursor cursor = collection.records();
  while (const std::optional<Record> record = cursor.next()) {
    contents.emplace_back(record->id, record->vector, record->metadata);
  }
  return contents;
}

}  // namespace nearfield::test
