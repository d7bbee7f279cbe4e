// A scatter whose index is its own axis leaves zeros wherever nothing is sent.
// run: --spes 2
kernel diagonal(x: i32[4]) -> (y: i32[24]) {
  let sums[24] = scatter[i < 4](i, x[i]);
  y = sums;
}
