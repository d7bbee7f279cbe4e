// Sums that outgrow a tile are cut into ranges, each of which sees all the terms.
// run: --spes 6 => range in 4 tiles
// run: --spes 3 -D BINS=40001 -D N=1001
const N = 20000;
const BINS = 65536;
kernel bins(k: u16[2, N], z: c64[N]) -> (counts: u32[BINS], rows: c64[2, 100, 256]) {
  let all[BINS] = scatter[i < N](i64(k[0, i]) % BINS, u32(1));
  let each[r < 2, 100, 256] = scatter[i < N]((k[r, i] >> 8) % 100, k[r, i] & 255, z[i]);
  counts = all;
  rows = each;
}
