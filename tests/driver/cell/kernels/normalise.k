// Every element needs a sum over all of them, of rows too long for a local store.
// run: --spes 5 => turns of
// run: --spes 2 -D H=301 -D W=77
const H = 3;
const W = 70001;
kernel normalise(x: f32[H, W]) -> (y: f32[H, W], columns: f32[W]) {
  let norm = sum[i < H, j < W](abs(x[i, j]));
  y[i, j] = x[i, j] / norm;
  columns[j] = sum[i < H](x[i, j]);
}
