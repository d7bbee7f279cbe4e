// A table too large for a local store is read through the software cache, also inside reductions.
// run: --spes 6 => its own DMA
const N = 5003;
const T = 100003;
kernel lookup(table: f32[T], at: u32[N], count: u8[N]) -> (y: f32[N], s: f32[N], best: i64[N], turn: c64[N]) {
  y[i] = table[at[i] % T];
  s[i] = sum[k < count[i] % 9](table[(i64(at[i]) + k) % T]);
  best[i] = argmin[k < count[i] % 5](table[(i64(at[i]) + 7 * k) % T]);
  turn[i] = prod[k < count[i] % 3](c64(table[(i64(at[i]) + k) % T], 1));
}
