#include "frontend/kernel/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace kc::lang {
namespace {

/// Letters to add, drop or change; a change of case is free.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = diagonal + (std::tolower(letter) == std::tolower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({changed, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Names::Scope::~Scope() {
  for (; names_.declared_.size() > count_; names_.declared_.pop_back()) {
    names_.symbols_[names_.declared_.back()].pop_back();
  }
  names_.hidden_ = hidden_;
}

Symbol* Names::find(const std::string& name) {
  const auto found = symbols_.find(name);
  if (found == symbols_.end() || found->second.empty()) return nullptr;
  for (Symbol* symbol : {found->second.back().get(), found->second.front().get()}) {
    if (symbol->position < hidden_.first || symbol->position >= hidden_.second) return symbol;
  }
  return nullptr;
}

void Names::declare(const syntax::Word& name, Symbol symbol) {
  symbol.location = name.location;
  symbol.position = declared_.size();
  declared_.push_back(name.text);
  symbols_[name.text].push_back(std::make_unique<Symbol>(std::move(symbol)));
}

std::optional<std::string> Names::similar_to(const std::string& name, std::vector<std::string> others) {
  constexpr size_t longest = 40;
  constexpr size_t latest = 1000;
  std::copy_if(declared_.end() - std::min(declared_.size(), latest), declared_.end(), std::back_inserter(others),
               [&](const std::string& other) { return find(other) != nullptr; });
  std::optional<std::string> best;
  size_t allowed = name.size() <= 2 ? 0 : name.size() <= 4 ? 1 : 2;
  for (const std::string& other : others) {
    if (std::max(name.size(), other.size()) > longest || other == name) continue;
    if (const size_t distance = edit_distance(name, other); distance <= allowed) {
      allowed = distance;
      best = other;
    }
  }
  return best;
}

}  // namespace kc::lang
