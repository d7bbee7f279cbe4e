#include "tests/support/random_kernel.h"

#include <cstdlib>
#include <utility>

#include "tests/support/random_expression.h"

namespace kc::test {
namespace {

using std::to_string;

std::string type_text(const RandomExpressions::Variable& variable) {
  std::string extents;
  for (const int64_t extent : variable.shape) extents += (extents.empty() ? "[" : ", ") + to_string(extent);
  return variable.type + extents + (extents.empty() ? "" : "]");
}

class RandomKernel : RandomExpressions {
 public:
  using RandomExpressions::RandomExpressions;

  std::string text() {
    if (features.most_elements > 100'000 && chance(60)) return pipeline();
    // Around the widths of vectors and tiles.
    for (int e = 0; e < 3; ++e) {
      extents_.push_back(one_of<int64_t>({1,  2,  3,  4,  5,  7,  8,  9,   12,  15,  16,  17,  24,   31,
                                          32, 33, 47, 63, 64, 65, 96, 127, 128, 129, 200, 257, 1000, 1024}));
    }
    if (features.most_elements > 100'000)
      extents_.push_back(one_of<int64_t>({300, 512, 1000, 2048, 4099, 30'000, 65'536}));
    for (int64_t count = 1 + below(3); count > 0; --count) {
      variables.push_back({fresh("x"), type_among("buifc"), shape()});
      inputs_ += fill("$0$1: $2", {inputs_.empty() ? "" : ", ", variables.back().name, type_text(variables.back())});
    }
    for (int64_t count = below(4); count > 0; --count) statement();
    std::string outputs;
    for (int64_t count = chance(25) ? 2 : 1; count > 0; --count) outputs += (outputs.empty() ? "" : ", ") + output();
    return fill("$0kernel generated($1) -> ($2) {\n$3}\n", {tables(), inputs_, outputs, body_});
  }

 private:
  /// A chain of what real kernels are made of, which is what the schedulers have special plans for.
  std::string pipeline() {
    extents_ = {3, 8, 17, 48, 64, 100, 129, 200, 256, 333, 512};
    const std::string type = type_among(chance(60) ? "f" : "uif");
    input(type, {one_of(extents_), one_of(extents_)});
    for (int64_t count = 1 + below(5); count > 0; --count) stage(Variable(variables.back()));
    const Variable last = variables.back();
    return fill("$0kernel generated($1) -> (y: $2) {\n$3  y = $4;\n}\n",
                {tables(), inputs_, type_text(last), body_, last.name});
  }

  std::string input(const std::string& type, const std::vector<int64_t>& extents) {
    const Variable added{fresh("x"), type, extents};
    inputs_ += fill("$0$1: $2", {inputs_.empty() ? "" : ", ", added.name, type_text(added)});
    variables.insert(variables.begin(), added);
    return added.name;
  }

  std::string stencil(const Variable& from) {
    std::string text;
    for (int64_t taps = 2 + below(4); taps > 0; --taps) {
      const auto near = [&](const char* index, int64_t extent) {
        const char* pattern = chance(30) ? "$0" : chance(90) ? "clamp($0 + $1, 0, $2 - 1)" : "($0 + $1) % $2";
        return fill(pattern, {index, to_string(below(5) - 2), to_string(extent)});
      };
      text += fill("$0$1[$2, $3]", {text.empty() ? "" : one_of({" + ", " - "}), from.name, near("i", from.shape[0]),
                                    near("j", from.shape[1])});
    }
    return fill(from.type[0] == 'f' ? "($0) * 0.25" : one_of({"$0", "($0) >> 1"}), {text});
  }

  /// With either operand turned. It changes the number of columns.
  std::string product(const Variable& from, int64_t& columns) {
    const int64_t terms = std::exchange(columns, one_of(extents_));
    const bool turned = chance(40);
    const std::string other = input(from.type, turned ? std::vector{columns, terms} : std::vector{terms, columns});
    return fill(
        from.type[0] == 'f' ? "sum[k < $0]($1[i, k] * $2[$3]) * 0.125" : "$4(sum[k < $0](i32($1[i, k]) * i32($2[$3])))",
        {to_string(terms), from.name, other, turned ? "j, k" : "k, j", from.type});
  }

  void stage(const Variable& from) {
    Variable result{fresh("t"), from.type, from.shape};
    int64_t& rows = result.shape[0];
    int64_t& columns = result.shape[1];
    std::string text = stencil(from);
    switch (below(12)) {
      case 0:
      case 1: text = features.reductions ? product(from, columns) : text; break;
      case 2:
        std::swap(rows, columns);
        text = from.name + "[j, i]";
        break;
      case 3:
        rows = (rows + 1) / 2;
        columns = (columns + 1) / 2;
        text = fill("$0[2 * i, 2 * j] + $0[min(2 * i + 1, $1), j]", {from.name, to_string(from.shape[0] - 1)});
        break;
      case 4: text = fill("max($0[i, j], $1[j])", {from.name, input(from.type, {columns})}); break;
      case 5:
        if (!features.reductions) break;
        body_ += fill("  let $0_top[i < $1] = max[k < $2]($3[i, k]);\n",
                      {result.name, to_string(rows), to_string(columns), from.name});
        text = fill("$0[i, j] - $1_top[i]", {from.name, result.name});
        break;
      case 6:
        if (!features.loops) break;
        return add(fill("var $0 = $1;\n  for s < $2 { $0[i, j] = $3; }",
                        {result.name, from.name, to_string(1 + below(12)), stencil(result)}),
                   result);
      case 7: return along_either_axis(from, result);
      case 8: text += " + " + fill("$0[i, j]", {input(from.type, from.shape)}); break;
      default: break;
    }
    add(fill("let $0$1 = $2;", {result.name, open(result.shape, true), text}), result);
  }

  void along_either_axis(const Variable& from, const Variable& result) {
    const int64_t axis = below(2);
    const bool transforms = features.transforms && from.type[0] == 'f' && chance(60);
    const std::string pattern = transforms           ? one_of({"irfft(rfft($0, axis = $1) * $3(0.5, 1), $2, axis = $1)",
                                                               "im(fft(fft($3($0)), axis = 0)) * 0.01"})
                                : features.sequences ? "cumsum($0, axis = $1)"
                                                     : "$0";
    add(fill("let $0 = $1;", {result.name, fill(pattern, {from.name, to_string(axis), to_string(from.shape[axis]),
                                                          from.type == "f32" ? "c64" : "c128"})}),
        result);
  }

  std::vector<int64_t> shape() {
    if (!variables.empty() && chance(55)) return one_of(variables).shape;
    std::vector<int64_t> result;
    int64_t elements = 1;
    for (int rank = one_of<int>({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3}); rank > 0; --rank) {
      const int64_t extent = one_of(extents_);
      result.push_back(elements * extent <= features.most_elements ? extent : 1 + below(3));
      elements *= result.back();
    }
    return result;
  }

  /// Brings indices into scope, and gives them as `[i < 3, j < 4]` or `[i, j]`.
  std::string open(const std::vector<int64_t>& extents, bool with_extents) {
    std::string text;
    for (const int64_t extent : extents) {
      indices.push_back({std::string(1, "ijmn"[indices.size()]), extent});
      text += (text.empty() ? "[" : ", ") + indices.back().name + (with_extents ? " < " + to_string(extent) : "");
    }
    return text + (text.empty() ? "" : "]");
  }

  /// Often built on the latest array, so that little is dead.
  std::string body_of(const std::string& type) {
    std::string other = value(type, 1 + below(3));
    if (chance(35)) return other;
    return fill(type == "bool" ? "$0 ^ $1" : "$0 + $1", {element(variables.back(), type, 1), other});
  }

  void add(const std::string& line, const Variable& defined) {
    body_ += "  " + line + "\n";
    variables.push_back(defined);
    indices.clear();
  }

  void plain(const char* keyword) {
    const Variable result{fresh("t"), type_among("buifc"), shape()};
    add(fill("$0 $1$2 = $3;", {keyword, result.name, open(result.shape, true), body_of(result.type)}), result);
  }

  std::string output() {
    const Variable last = variables.back();
    const bool copy = variables.size() > 3 && chance(30);
    const Variable result{fresh("y"), copy ? last.type : type_among("buifc"), copy ? last.shape : shape()};
    add(copy ? fill("$0 = $1;", {result.name, last.name})
             : fill("$0$1 = $2;", {result.name, open(result.shape, false), body_of(result.type)}),
        result);
    return result.name + ": " + type_text(result);
  }

  void along_an_axis(bool transform) {
    const Variable from = chance(60) ? variables.back() : one_of(variables);
    const std::string type = type_among(transform ? "c" : "uifc");
    if (from.shape.empty() || type.empty()) return;
    const size_t axis = chance(60) ? from.shape.size() - 1 : below(from.shape.size());
    const std::string function = transform ? one_of({"fft", "ifft", "rfft", "irfft"}) : "cumsum";
    const std::string part = type == "c64" ? "f32" : "f64";
    Variable result{fresh("t"), function == "irfft" ? part : type, from.shape};
    int64_t& extent = result.shape[axis];
    if (function == "rfft") extent = extent / 2 + 1;
    if (function == "irfft") extent = std::max<int64_t>(1, 2 * extent - 1 - below(3));
    add(fill("let $0 = $1($2, $3axis = $4);",
             {result.name, function, converted(from.name, from.type, function == "rfft" ? part : type),
              function == "irfft" ? to_string(extent) + ", " : "", to_string(axis)}),
        result);
  }

  void scan() {
    const Variable result{fresh("t"), type_among("uif"), shape()};
    if (result.shape.empty() || result.type.empty()) return;
    const std::string outer = open({result.shape.begin(), result.shape.end() - 1}, true);
    const std::string initial = value(result.type, 1);
    const std::string step = result.type[0] == 'f' ? one_of({"s * 0.5 + $0", "max(s, $0)"})
                                                   : one_of({"s * 3 + $0", "min(s, $0)", "(s >> 1) ^ $0", "s + $0"});
    add(fill("let $0$1 = scan$2(s = $3; $4);",
             {result.name, outer, open({result.shape.back()}, true), initial, fill(step, {body_of(result.type)})}),
        result);
  }

  void scatter() {
    const Variable result{fresh("t"), type_among("uifc"), {one_of(extents_)}};
    const std::vector<int64_t> senders = shape();
    if (senders.empty() || result.type.empty()) return;
    add(fill("let $0[$1] = scatter$2($3, $4);", {result.name, to_string(result.shape[0]), open(senders, true),
                                                 position(result.shape[0], 2), value(result.type, 1)}),
        result);
  }

  void loop() {
    plain("var");
    const Variable state = variables.back();
    const size_t outside = variables.size();
    const Index counter{fresh("s"), one_of<int64_t>({1, 2, 3, 5, 20})};
    body_ += fill("  for $0 < $1 {\n", {counter.name, to_string(counter.extent)});
    if (chance(40)) plain("  let");
    if (chance(50)) indices.push_back(counter);
    const std::string left = open(state.shape, false);
    // Floats are damped, so that their errors do not grow.
    const bool damped = state.type[0] == 'f' || state.type[0] == 'c';
    const std::string step =
        damped ? fill("0.25 * ($0 + $1) + $2", {element(state, state.type, 0), element(variables.back(), state.type, 0),
                                                element(variables[0], state.type, 1)})
               : body_of(state.type);
    add(fill("  $0$1 = $2;\n  }", {state.name, left, step}), state);
    variables.resize(outside);
  }

  void statement() {
    const int64_t kind = below(16);
    if (kind < 2 && features.transforms) return along_an_axis(true);
    if (kind == 2 && features.sequences) return along_an_axis(false);
    if (kind == 3 && features.sequences) return scan();
    if (kind == 4 && features.sequences) return scatter();
    if ((kind == 5 || kind == 6) && features.loops) return loop();
    plain("let");
  }

  std::vector<int64_t> extents_;
  std::string inputs_;
  std::string body_;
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

}  // namespace kc::test
