// A long running sum starts anew in each tile, from the totals of the blocks before it.
// run: --spes 6 => .reached
// run: --spes 3 -D N=16385 --buffers 1
// run: --spes 1 -D N=20480
const N = 70001;
kernel running(x: f32[N, 3], z: c64[N], k: u8[N]) -> (columns: f32[N, 3], turns: c64[N], count: u32[N]) {
  columns = cumsum(x, axis = 0);
  turns = cumsum(z);
  count = 3 * cumsum(u32(k));
}
