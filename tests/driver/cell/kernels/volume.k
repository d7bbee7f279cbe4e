// A stencil in three dimensions: lists of two levels.
// run: --spes 6
// run: --spes 3 -D D=9 -D H=131 -D W=517
const D = 24;
const H = 100;
const W = 256;
kernel volume(u: f32[D, H, W]) -> (v: f32[D - 2, H - 2, W - 2]) {
  v[z, y, x] = u[z, y + 1, x + 1] + u[z + 2, y + 1, x + 1] + u[z + 1, y, x + 1] + u[z + 1, y + 2, x + 1]
             + u[z + 1, y + 1, x] + u[z + 1, y + 1, x + 2];
}
