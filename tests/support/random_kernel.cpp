#include "tests/support/random_kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "ir/type.h"
#include "tests/support/random_draft.h"

namespace kc::test {
namespace {

using std::to_string;

bool rounds(const std::string& type) { return type[0] == 'f' || type[0] == 'c'; }

class RandomKernel : RandomDraft {
 public:
  using RandomDraft::RandomDraft;

  std::string text() {
    if (chance(features.most_elements > 10'000 ? 55 : 12)) return random_chain(*this);
    // Around the widths of vectors and tiles.
    for (int e = 0; e < 3; ++e) {
      extents_.push_back(one_of<int64_t>({1,  2,  3,  4,  5,  7,  8,  9,   12,  15,  16,  17,  24,   31,
                                          32, 33, 47, 63, 64, 65, 96, 127, 128, 129, 200, 257, 1000, 1024}));
    }
    if (features.most_elements > 10'000) {
      extents_.push_back(one_of<int64_t>({300, 512, 2048, 4099, 9000, 30'000, 65'536}));
    }
    for (int64_t count = 1 + below(3); count > 0; --count) {
      const std::string type = type_among("buifc");
      input(type, shape());
    }
    for (int64_t count = below(4); count > 0; --count) statement();
    std::vector<Variable> outputs = {output()};
    if (chance(25)) outputs.push_back(output());
    return finish(outputs);
  }

 private:
  std::vector<int64_t> shape() {
    if (!variables.empty() && chance(55)) return one_of(variables).shape;
    std::vector<int64_t> result;
    int64_t elements = 1;
    for (int rank = one_of<int>({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
      const int64_t extent = one_of(extents_);
      result.push_back(elements * extent <= features.most_elements ? extent : 1 + below(3));
      elements *= result.back();
    }
    return result;
  }

  /// Often built on the latest array, so that little is dead.
  std::string body_of(const std::string& type) {
    std::string other = value(type, 1 + below(3));
    if (chance(35)) return other;
    return fill(type == "bool" ? "$0 ^ $1" : "$0 + $1", {element(variables.back(), type, 1), other});
  }

  void plain(const char* keyword) {
    const Variable result{fresh("t"), type_among("buifc"), shape()};
    add(fill("$0 $1$2 = $3;", {keyword, result.name, open(result.shape, true), body_of(result.type)}), result);
  }

  Variable output() {
    const Variable last = variables.back();
    const bool copy = variables.size() > 3 && chance(30);
    const Variable result{fresh("y"), copy ? last.type : type_among("buifc"), copy ? last.shape : shape()};
    add(copy ? fill("$0 = $1;", {result.name, last.name})
             : fill("$0$1 = $2;", {result.name, open(result.shape, false), body_of(result.type)}),
        result);
    return result;
  }

  void along_an_axis(bool transform) {
    const Variable from = chance(60) ? variables.back() : one_of(variables);
    const std::string type = type_among(transform ? "c" : "uifc");
    if (from.shape.empty() || type.empty()) return;
    const int64_t axis = chance(60) ? from.shape.size() - 1 : below(from.shape.size());
    const std::string function = transform ? one_of({"fft", "ifft", "rfft", "irfft"}) : "cumsum";
    const std::string part = part_of(type);
    Variable result{fresh("t"), function == "irfft" ? part : type, from.shape};
    int64_t& extent = result.shape[axis];
    if (function == "rfft") extent = extent / 2 + 1;
    if (function == "irfft") extent = std::max<int64_t>(1, 2 * extent - 1 - below(3));
    add(fill("let $0 = $1($2, $3axis = $4);",
             {result.name, function, converted(from.name, from.type, function == "rfft" ? part : type),
              function == "irfft" ? to_string(extent) + ", " : "",
              to_string(chance(80) ? axis : axis - std::ssize(from.shape))}),
        result);
  }

  /// Operators on whole arrays.
  void whole_arrays() {
    const Variable from = variables.back();
    const Variable result{fresh("t"), type_among("uifc"), from.shape};
    if (result.type.empty()) return;
    const std::string other = input(result.type, chance(70) ? from.shape : std::vector<int64_t>());
    const std::string constant = fresh("C");
    add(fill("const $0 = $1;", {constant, to_string(1 + below(9))}));
    add(fill_one({"let $0 = $1 * $2 + $3;", "let $0 = $3 - $1 - $2;", "let $0 = $1 == $2 ? $3 : $1;"},
                 {result.name, converted(from.name, from.type, result.type), other, constant}),
        result);
  }

  /// An input for a contraction, on some of the indices in any order, one of them perhaps sliding over another.
  std::string factor(const std::string& type) {
    std::vector<Index> left = indices;
    std::vector<int64_t> extents;
    std::string at;
    for (int64_t elements = 1; !left.empty();) {
      const auto next = left.begin() + (chance(60) ? 0 : below(left.size()));
      Index index = *next;
      left.erase(next);
      if (!left.empty() && left.back().extent <= 5 && chance(20)) {
        index = {index.name + " + " + left.back().name, index.extent + left.back().extent - 1};
        left.pop_back();
      }
      if (elements * index.extent > 4 * features.most_elements || chance(25)) continue;
      elements *= extents.emplace_back(index.extent);
      at += (at.empty() ? "[" : ", ") + index.name;
    }
    return input(type, extents) + at + (at.empty() ? "" : "]");
  }

  /// Products of matrices, in batches or not, convolution layers and their like.
  void contraction() {
    const Variable result{fresh("t"), type_among(chance(70) ? "f" : "uifc"), shape()};
    if (result.type.empty()) return;
    const std::string left = open(result.shape, true);
    int64_t work = product_of(result.shape);
    std::string binders;
    for (int64_t count = 1 + below(3); count > 0; --count) {
      const int64_t wanted = binders.empty() ? one_of(extents_) : 3;
      indices.push_back({fresh("k"), work * wanted <= 200 * features.most_elements ? wanted : 2});
      work *= indices.back().extent;
      binders +=
          fill("$0$1 < $2", {binders.empty() ? "" : ", ", indices.back().name, to_string(indices.back().extent)});
    }
    const char* pattern =
        rounds(result.type) ? "let $0$1 = sum[$2]($3 * $4);" : "let $0$1 = $5(sum[$2](i32($3) * i32($4)));";
    add(fill(pattern, {result.name, left, binders, factor(result.type), factor(result.type), result.type}), result);
  }

  void scan() {
    const Variable result{fresh("t"), type_among("uifc"), shape()};
    if (result.shape.empty() || result.type.empty()) return;
    const std::string outer = open({result.shape.begin(), result.shape.end() - 1}, true);
    const std::string initial = value(result.type, 1);
    std::vector<std::string> forms = {"s = $0; s * 3 + $1", "s = $0; min(s, $1)", "s = $0; (s >> 1) ^ $1",
                                      "s = $0; s + $1", "s = $0, r = $0; r + $1, s ^ r"};
    if (rounds(result.type)) forms = {"s = $0; s * 0.5 + $1", "s = $0, r = $0; $1 + s * 0.5 - r * 0.25, s"};
    if (result.type[0] == 'f') forms.emplace_back("s = $0; max(s, $1)");
    if (result.type[0] != 'c' && chance(30)) {
      // The state picks from a table, as in a CRC.
      const std::string table = input(result.type, {256});
      forms = {rounds(result.type) ? "s = $0; " + table + "[clamp(i32(s * 99) + 99, 0, 255)] + 0.5 * $1"
                                   : "s = $0; " + table + "[u8(s ^ $1)] ^ (s >> 3)"};
    }
    const std::string steps = open({result.shape.back()}, true);
    add(fill("let $0$1 = scan$2($3);", {result.name, outer, steps, fill_one(forms, {initial, body_of(result.type)})}),
        result);
  }

  void scatter() {
    Variable result{fresh("t"), type_among("uifc")};
    std::vector<int64_t> senders = shape();
    if (senders.empty() || result.type.empty()) return;
    std::string left;
    if (senders.size() > 1 && senders[0] < 100 && chance(40)) {
      left = fill("$0 < $1, ", {"i", to_string(result.shape.emplace_back(senders[0]))});
      open({senders[0]}, true);
      senders.erase(senders.begin());
    }
    const std::string binders = open(senders, true);
    std::string places;
    if (chance(25)) {
      left += to_string(result.shape.emplace_back(1 + below(4))) + ", ";
      places = position(result.shape.back(), 2) + ", ";
    }
    left += to_string(result.shape.emplace_back(std::min<int64_t>(one_of(extents_), 4099)));
    places += chance(50) && !type_among("ui").empty()
                  ? fill("i64($0) % $1", {leaf_of("ui"), to_string(result.shape.back())})
                  : position(result.shape.back(), 2);
    if (chance(25)) {
      left += ", " + to_string(result.shape.emplace_back(std::min<int64_t>(indices.back().extent, 65)));
      places += fill(result.shape.back() == indices.back().extent ? ", $0" : ", $0 % 65", {indices.back().name});
    }
    add(fill("let $0[$1] = scatter$2($3, $4);", {result.name, left, binders, places, value(result.type, 1)}), result);
  }

  std::string leaf_of(std::string_view letters) { return value(type_among(letters), 0); }

  void redefine(const Variable& state, const std::vector<Index>& counters) {
    if (chance(50)) indices.push_back(one_of(counters));
    const std::string left = open(state.shape, false);
    // Floats are damped, so that their errors do not grow.
    const std::string step =
        rounds(state.type)
            ? fill("0.25 * ($0 + $1) + $2", {element(state, state.type, 0), element(variables.back(), state.type, 0),
                                             element(variables[0], state.type, 1)})
            : body_of(state.type);
    add(fill("  $0$1 = $2;", {state.name, left, step}));
  }

  void loop_over(const std::vector<Variable>& states, std::vector<Index> counters) {
    const size_t outside = variables.size();
    counters.push_back({fresh("s"), counters.empty() ? one_of<int64_t>({1, 2, 3, 5, 20, 37}) : 1 + below(3)});
    add(fill("for $0 < $1 {", {counters.back().name, to_string(counters.back().extent)}));
    if (chance(40)) plain("  let");
    if (counters.size() == 1 && chance(15)) loop_over({states[0]}, counters);
    for (const Variable& state : states) redefine(state, counters);
    add("}");
    variables.resize(outside);
  }

  void loop() {
    std::vector<Variable> states;
    for (int count = chance(25) ? 2 : 1; count > 0; --count) {
      plain("var");
      states.push_back(variables.back());
    }
    loop_over(states, {});
  }

  /// Floats that are right only if equal values have equal bits. Any difference is blown up, so that it shows.
  void equal_values() {
    const Variable result{fresh("t"), type_among("f"), {one_of(extents_)}};
    if (result.type.empty()) return;
    const std::string extent = to_string(result.shape[0]);
    const std::string x = input(result.type, result.shape);
    const std::string shared = fresh("t");
    add(fill_one({"let $0 = $1 * 0.3;", "let $0 = $1 * $1 + 0.1;", "let $0 = 0.7 - $1 * 3;"}, {shared, x}));
    const std::string zero =
        fill_one({"$0[i] - min[k < $2](k == i ? $0[k] : 9)", "$0[i] - max[k < $2]($0[k] - 9 * $3(abs(i - k)))",
                  "$1[i] * $1[i] - abs($1[i]) * abs($1[i])", "$0[i] * $1[0] - $1[i / $2] * $0[i]"},
                 {shared, x, extent, result.type});
    add(fill("let $0[i < $1] = 1e6 * ($2) + $3[i];", {result.name, extent, zero, x}), result);
  }

  /// A sum of so many equal terms that adding them one after another would drift.
  void long_sum() {
    const Variable result{fresh("t"), type_among("f")};
    if (result.type.empty()) return;
    const std::string terms = to_string(features.most_elements * (5 + below(20)) + below(50));
    const std::string term = fill("abs($0[i % 2]) + 0.1", {input(result.type, {2})});
    add(fill_one({"let $0 = sum[i < $1]($2) / $1;",
                  "let $0_bins[$3] = scatter[i < $1](i % 3 % $3, $2); let $0 = $0_bins[0] / $1;",
                  "let $0_terms[i < $1] = $2; let $0_sums = cumsum($0_terms); let $0 = $0_sums[$1 - 1] / $1;"},
                 {result.name, terms, term, to_string(one_of(extents_))}),
        result);
  }

  /// A transform of prime length, on values near the largest that its result allows.
  void large_transform() {
    const Variable result{fresh("t"), "c64", {one_of<int64_t>({37, 101, 257, 1009})}};
    if (!features.math) return;
    add(fill("let $0 = fft($1 * 1e35) * 1e-36;", {result.name, input(result.type, result.shape)}), result);
  }

  void statement() {
    const int64_t kind = below(23);
    if (kind == 20) return equal_values();
    if (kind == 21) return long_sum();
    if (kind == 22) return chance(30) ? large_transform() : scan();
    if (kind < 2) return along_an_axis(true);
    if (kind == 2) return along_an_axis(false);
    if (kind == 3) return scan();
    if (kind == 4 || kind == 5) return scatter();
    if (kind == 6 || kind == 7) return loop();
    if (kind == 8 || kind == 9) return contraction();
    if (kind == 10) return whole_arrays();
    plain("let");
  }

  std::vector<int64_t> extents_;
};

}  // namespace

std::string random_kernel(uint64_t seed, const KernelFeatures& features) { return RandomKernel(seed, features).text(); }

std::vector<uint64_t> random_kernel_seeds(uint64_t count) {
  uint64_t first = 0;
  uint64_t end = count;
  if (const char* given = std::getenv("KC_SEEDS")) {
    const std::string text = given;
    first = std::stoull(text);
    end = std::stoull(text.substr(text.find(':') + 1));
  }
  std::vector<uint64_t> seeds;
  for (uint64_t seed = first; seed < end; ++seed) seeds.push_back(seed);
  return seeds;
}

void for_each_seed(uint64_t count, const std::function<void(uint64_t)>& check) {
  constexpr int timed_tests = 2;
  using Clock = std::chrono::steady_clock;
  const std::vector<uint64_t> seeds = random_kernel_seeds(count);
  const char* minutes = std::getenv("KC_MINUTES");
  if (minutes == nullptr) return static_cast<void>(std::ranges::for_each(seeds, check));
  const auto end = Clock::now() + std::chrono::duration<double>(60 * std::atof(minutes) / timed_tests);
  uint64_t seed = seeds.at(0);
  while (Clock::now() < end) check(seed++);
  fmt::print("seeds {}:{}\n", seeds[0], seed);
}

}  // namespace kc::test
