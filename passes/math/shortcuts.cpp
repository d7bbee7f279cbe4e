#include "passes/math/shortcuts.h"

#include <utility>
#include <vector>

#include "passes/math/build.h"
#include "passes/math/functions.h"
#include "passes/rewrite/table.h"

namespace kc {
namespace {

using namespace math;

/// erf is a polynomial around each multiple of a width, whose coefficients one permute each looks up.
struct ErfPieces {
  int count;
  double width;
  int degree;
  double end;  ///< From here on it rounds to 1, which the last piece is scaled to reach.
  std::vector<TensorRef> tables;
};

/// Of the offset from the centre. It is exact there, so that the first piece has the relative error of its slope.
Polynomial erf_around(long double centre, double reach, int degree) {
  const auto slope = [&](long double offset) { return (std::erf(centre + offset) - std::erf(centre)) / offset; };
  const auto weight = [&](long double offset) { return std::abs(offset) / std::erf(centre + offset); };
  Polynomial terms = fit(slope, weight, centre == 0 ? 0 : -reach, reach, degree - 1);
  terms.insert(terms.begin(), static_cast<double>(std::erf(centre)));
  return terms;
}

ErfPieces with_tables(ErfPieces pieces) {
  std::vector<Polynomial> polynomials;
  polynomials.reserve(pieces.count);
  for (int piece = 0; piece < pieces.count; ++piece) {
    polynomials.push_back(erf_around(piece * pieces.width, pieces.width / 2, pieces.degree));
  }
  for (double& term : polynomials.back()) term /= std::erf(pieces.end);
  for (int power = 0; power <= pieces.degree; ++power) {
    const auto coefficient = [&](int64_t piece) { return from_double(Scalar::F32, polynomials[piece][power]); };
    pieces.tables.push_back(make_table("erf", Scalar::F32, {pieces.count}, coefficient));
  }
  return pieces;
}

/// For the permutes of AVX-512 and of AVX2. Null for narrower vectors. Each is fitted when a kernel first needs it.
const ErfPieces* erf_pieces_for(const Machine& machine) {
  if (machine.vector_bytes >= 64) {
    static const ErfPieces fine = with_tables({.count = 32, .width = 0.125, .degree = 5, .end = 3.90625});
    return &fine;
  }
  if (machine.vector_bytes != 32) return nullptr;
  static const ErfPieces coarse = with_tables({.count = 4, .width = 1.125, .degree = 8, .end = 3.921875});
  return &coarse;
}

Expr erf_in_pieces(const Expr& x, const ErfPieces& pieces) {
  const Expr size = at_most(abs(x), pieces.end);
  const Expr shifted = fma(size, 1 / pieces.width, like(x, shifter(x)));
  const Expr offset = fma(shifted - like(x, shifter(x)), -pieces.width, size);
  const Expr piece = to_bits(shifted) & (pieces.count - 1);
  Expr sum = gather(pieces.tables.back(), piece);
  for (int power = pieces.degree; power-- > 0;) sum = fma(sum, offset, gather(pieces.tables[power], piece));
  return with_sign_flipped(sum, sign_bit(x));
}

}  // namespace

Function take_math_shortcuts(Function function, const Machine& machine) {
  transform_expressions(function.body, [&](const std::vector<Expr>& roots) {
    return rewrite(roots, [&](const Expr& old, const std::vector<Expr>& args) {
      if (old->type == Scalar::F32) return Expr();
      if (old->op == Op::Exp) return exp_by_shifting(args[0], machine.special.scale && old->type.lanes > 1);
      if (old->op != Op::Erf || old->type.scalar != Scalar::F32) return Expr();
      const ErfPieces* pieces = erf_pieces_for(machine);
      return pieces != nullptr ? erf_in_pieces(args[0], *pieces) : Expr();
    });
  });
  return function;
}

}  // namespace kc
