#include <utility>

#include "tests/support/random_draft.h"

namespace kc::test {
namespace {

using std::to_string;

class RandomChain : RandomDraft {
 public:
  explicit RandomChain(RandomDraft draft) : RandomDraft(std::move(draft)) {
    std::erase_if(extents_, [&](int64_t extent) { return extent * extent > 2 * features.most_elements; });
  }

  std::string text() {
    const std::string type = type_among(chance(60) ? "f" : "uif");
    input(type, {one_of(extents_), one_of(extents_)});
    for (int64_t count = 1 + below(5); count > 0; --count) stage(Variable(variables.back()));
    Variable output = variables.back();
    add("y = " + std::exchange(output.name, "y") + ";");
    return finish({output});
  }

 private:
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
    return from.type[0] == 'f' ? "(" + text + ") * 0.25" : fill_one({"$0", "($0) >> 1"}, {text});
  }

  /// With either operand turned. It changes the number of columns.
  std::string product(const Variable& from, int64_t& columns) {
    const int64_t terms = std::exchange(columns, one_of(extents_));
    while (from.shape[0] * columns * terms > 100 * features.most_elements) columns = columns / 2 + 1;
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
    switch (below(14)) {
      case 0:
      case 1: text = product(from, columns); break;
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
        add(fill("let $0_top[i < $1] = max[k < $2]($3[i, k]);",
                 {result.name, to_string(rows), to_string(columns), from.name}));
        text = fill("$0[i, j] - $1_top[i]", {from.name, result.name});
        break;
      case 6:
        return add(fill("var $0 = $1;\n  for s < $2 { $0[i, j] = $3; }",
                        {result.name, from.name, to_string(1 + below(12)), stencil(result)}),
                   result);
      case 7: return along_either_axis(from, result);
      case 8: text += " + " + fill("$0[i, j]", {input(from.type, from.shape)}); break;
      case 9: text = fill("$0[i, j] + $1", {from.name, anything(result)}); break;
      case 10: return scan_down(from, result);
      default: break;
    }
    add(fill("let $0$1 = $2;", {result.name, open(result.shape, true), text}), result);
  }

  std::string anything(const Variable& result) {
    open(result.shape, false);
    const std::string text = value(result.type, 2);
    indices.clear();
    return text;
  }

  void scan_down(const Variable& from, const Variable& result) {
    const std::string step = from.type[0] == 'f' ? "s * 0.5 + " : "(s >> 1) + ";
    add(fill("let $0_turned[j < $1] = scan[i < $2](s = 0; $3$4[i, j]);",
             {result.name, to_string(from.shape[1]), to_string(from.shape[0]), step, from.name}));
    add(fill("let $0$1 = $0_turned[j, i];", {result.name, open(result.shape, true)}), result);
  }

  void along_either_axis(const Variable& from, const Variable& result) {
    const int64_t axis = below(2);
    const bool transforms = from.type[0] == 'f' && chance(60);
    const std::string pattern = transforms ? one_of({"irfft(rfft($0, axis = $1) * $3(0.5, 1), $2, axis = $1)",
                                                     "im(fft(fft($3($0)), axis = 0)) * 0.01"})
                                           : "cumsum($0, axis = $1)";
    add(fill("let $0 = $1;", {result.name, fill(pattern, {from.name, to_string(axis), to_string(from.shape[axis]),
                                                          complex_of(from.type)})}),
        result);
  }

  std::vector<int64_t> extents_ = {3, 8, 17, 32, 48, 64, 67, 100, 129, 200, 256, 333, 512};
};

}  // namespace

std::string random_chain(RandomDraft draft) { return RandomChain(std::move(draft)).text(); }

}  // namespace kc::test
