#include "model/compiler.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <string_view>
#include <utility>

namespace nearfield::semantics {
namespace {

/// Splits a lemma such as "give_up" into the hashes of its verb and of the word that it needs.
std::pair<Hash, Hash> split_lemma(std::string_view lemma) {
  const std::size_t mark = lemma.find('_');
  if (mark == std::string_view::npos) {
    return {hash_of(lemma), 0};
  }
  return {hash_of(lemma.substr(0, mark)),
          hash_of(lemma.substr(mark + 1, lemma.find('_', mark + 1) - mark - 1))};
}

class Compiler {
 public:
  explicit Compiler(const VerbNet& verbnet) : verbnet_(verbnet) {
    name("");
    for (const std::string& theta : verbnet.thetas) {
      if (model_.names.size() <= std::numeric_limits<Theta>::max()) {
        thetas_[plain(theta)] = static_cast<Theta>(name(theta));
      }
    }
    for (const auto& [id, frames] : verbnet.classes) {
      classes_[id] = {
          .name = name(id),
          .first_frame = static_cast<std::uint32_t>(model_.frames.size()),
          .frames = static_cast<std::uint16_t>(std::min<std::size_t>(frames.size(), UINT16_MAX)),
          .thetas = {}};
      std::ranges::transform(frames, std::back_inserter(model_.frames),
                             [&](const SourceFrame& frame) { return compile(frame); });
    }
    model_.senses.emplace_back();
  }

  /// Adds a roleset as a sense. If it has no links to VerbNet, `lemma` finds its classes.
  void add(const Roleset& roleset, const std::string& lemma, std::pair<Hash, Hash> words) {
    std::vector<Sense>& senses = by_lemma_[words.first];
    Sense sense{};
    sense.roleset = name(roleset.id);
    sense.key = roleset.id.empty() ? 0 : hash_of(roleset.id);
    sense.needs = words.second;
    const auto is_known = [&](const Sense& other) {
      return (other.roleset == sense.roleset || sense.roleset == 0) && other.needs == sense.needs;
    };
    if (senses.size() == kMostSenses || std::ranges::any_of(senses, is_known)) {
      return;
    }
    for (unsigned role = 0; role < kCoreRoles; ++role) {
      const std::string& function = roleset.functions[role];
      sense.functions[role] =
          function.empty() ? 0 : static_cast<std::uint8_t>(1 + hash_of(function) % UINT8_MAX);
      sense.thetas[role] = agreed(roleset.thetas[role]);
    }
    add_readings(sense, roleset, lemma);
    senses.push_back(sense);
  }

  [[nodiscard]] bool has(Hash lemma, const std::string& roleset) {
    return std::ranges::count(by_lemma_[lemma], name(roleset), &Sense::roleset) > 0;
  }

  [[nodiscard]] Model finish() && {
    model_.entries.resize(std::bit_ceil(2 * by_lemma_.size() + 1));
    for (const auto& [lemma, senses] : by_lemma_) {
      std::size_t slot = lemma % model_.entries.size();
      while (model_.entries[slot].lemma != 0) {
        slot = (slot + 1) % model_.entries.size();
      }
      model_.entries[slot] = {lemma, static_cast<std::uint32_t>(model_.senses.size()),
                              static_cast<std::uint32_t>(senses.size())};
      model_.senses.insert(model_.senses.end(), senses.begin(), senses.end());
    }
    return std::move(model_);
  }

 private:
  Name name(const std::string& text) {
    const auto [place, is_new] = numbers_.try_emplace(text, static_cast<Name>(model_.names.size()));
    if (is_new) {
      model_.names.push_back(text);
    }
    return place->second;
  }

  /// A theta role's number; 0 for one that VerbNet does not have.
  [[nodiscard]] Theta theta(const std::string& text) const {
    const auto found = thetas_.find(plain(text));
    return found != thetas_.end() ? found->second : 0;
  }

  [[nodiscard]] Theta agreed(const std::set<std::string>& linked) const {
    return linked.size() == 1 ? theta(*linked.begin()) : 0;
  }

  [[nodiscard]] Frame compile(const SourceFrame& source) {
    Frame frame = source.shape;
    frame.name = name(source.name);
    frame.subject = theta(source.subject);
    frame.clause = theta(source.clause);
    if (!source.objects.empty()) {
      frame.first_object = theta(source.objects.front());
      frame.last_object = theta(source.objects.back());
    }
    std::ranges::transform(source.obliques, std::begin(frame.obliques),
                           [&](const std::string& text) { return theta(text); });
    return frame;
  }

  void add_readings(Sense& sense, const Roleset& roleset, const std::string& lemma) {
    std::vector<Reading>& readings = model_.readings;
    sense.first_reading = static_cast<std::uint32_t>(readings.size());
    for (const auto& [id, thetas] : roleset.links) {
      if (const auto found = classes_.find(id); found != classes_.end()) {
        std::ranges::transform(thetas, std::begin(readings.emplace_back(found->second).thetas),
                               [&](const std::string& text) { return theta(text); });
      }
    }
    if (const auto member = verbnet_.members.find(lemma);
        readings.size() == sense.first_reading && member != verbnet_.members.end()) {
      for (const std::string& id : std::set(member->second.begin(), member->second.end())) {
        readings.push_back(classes_.at(id));
      }
    }
    sense.readings = static_cast<std::uint32_t>(readings.size()) - sense.first_reading;
    if (sense.readings > 0) {
      const std::string_view id = model_.names[readings[sense.first_reading].name];
      sense.kin = hash_of(id.substr(0, id.find('-')));
    }
  }

  const VerbNet& verbnet_;
  Model model_;
  std::map<std::string, Name> numbers_;
  std::map<std::string, Theta> thetas_;
  std::map<std::string, Reading> classes_;
  std::map<Hash, std::vector<Sense>> by_lemma_;
};

}  // namespace

Model compile_lexicon(const VerbNet& verbnet, const std::vector<Roleset>& rolesets,
                      const Attested& attested) {
  Compiler compiler(verbnet);
  std::map<std::string, const Roleset*> by_id;
  for (const Roleset& roleset : rolesets) {
    by_id[roleset.id] = &roleset;
  }
  // A verb's own rolesets come before those that only list it as an alias.
  for (const bool is_own : {true, false}) {
    for (const auto& [id, roleset] : by_id) {
      for (const std::string& lemma : roleset->lemmas) {
        if (plain(id).starts_with(lemma + ".") == is_own) {
          compiler.add(*roleset, lemma, split_lemma(lemma));
        }
      }
    }
  }
  for (const auto& [lemma, ids] : attested) {
    for (const std::string& id : ids) {
      if (!compiler.has(lemma, id)) {
        const std::string stem = plain(id.substr(0, id.rfind('.')));
        const auto known = by_id.find(id);
        compiler.add(known != by_id.end() ? *known->second : Roleset{.id = id}, stem,
                     {lemma, split_lemma(stem).second});
      }
    }
  }
  for (const auto& [lemma, classes] : verbnet.members) {
    compiler.add({}, lemma, split_lemma(lemma));
  }
  return std::move(compiler).finish();
}

}  // namespace nearfield::semantics
