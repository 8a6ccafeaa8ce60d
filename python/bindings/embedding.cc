#include "embedding.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <variant>

#include "arguments.h"
#include "collection/fields/texts.h"
#include "ndarray.h"

namespace nearfield::python {
namespace {

CollectionInfo latest_info(const OwnedCollection& collection) {
  return without_gil([&] { return collection->info(); });
}

bool has_embeddable_text(const OwnedCollection& collection) {
  const Fields fields = collection->last_known_fields();
  const auto text = fields.find("text");
  return text != fields.end() && std::holds_alternative<Text>(text->second);
}

}  // namespace

nb::object make_embedder(nb::handle embed, nb::handle model) {
  return nb::module_::import_("nearfield._embedding").attr("Embedder")(embed, model);
}

nb::object embed_queries(nb::handle embedder, bool has_function, const CollectionInfo& info,
                         const Strings& texts) {
  if (texts.empty() || (!has_function && !info.model)) {
    return nb::none();
  }
  return embedder.attr("for_queries")(nb::cast(info, nb::rv_policy::copy), texts);
}

template <class... Arguments>
nb::object WriteEmbedding::call(const char* method, const Arguments&... arguments) {
  using Clock = std::chrono::steady_clock;
  Timeout& timeout = options_.timeout;
  const nb::object seconds = timeout ? nb::object(nb::float_(timeout->count())) : nb::none();
  const Clock::time_point start = Clock::now();
  nb::object vectors =
      collection_.embedder.attr(method)(nb::find(collection_), arguments..., progress_, seconds);
  if (timeout) {
    timeout = std::max<Timeout::value_type>(*timeout - (Clock::now() - start), {});
  }
  return vectors;
}

nb::object WriteEmbedding::for_records(nb::handle vectors, const Strings& metadata) {
  if (is_plain_ndarray(vectors) || (!vectors.is_none() && !has_embeddable_text(collection_))) {
    return nb::borrow(vectors);
  }
  const CollectionInfo info = latest_info(collection_);
  if (info.read_only || (!collection_.has_function && !info.model)) {
    return nb::borrow(vectors);
  }
  return call("for_records", vectors, metadata);
}

bool WriteEmbedding::changes_text(const Strings& changes, const Strings& remove_keys) const {
  if (!has_embeddable_text(collection_)) {
    return false;
  }
  CollectionInfo info = latest_info(collection_);
  return !info.read_only && (collection_.has_function || info.model || info.dim) &&
         nb::cast<bool>(
             collection_.embedder.attr("changes_text")(std::move(info), changes, remove_keys));
}

nb::object WriteEmbedding::for_update(nb::handle vectors, const Strings& ids,
                                      const Strings& changes, const Strings& remove_keys) {
  return call("for_update", vectors, ids, changes, remove_keys);
}

void bind_embedding(nb::module_& module) {
  module.def(
      "_texts_under",
      [](const std::string& key, const Strings& metadata) {
        return without_gil([&] { return collection::texts_under(key, metadata); });
      },
      nb::arg("key"), nb::arg("metadata"));
}

}  // namespace nearfield::python
