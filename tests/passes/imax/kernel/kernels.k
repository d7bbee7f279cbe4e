// Kernels for the tests, one for each way that a node reaches the array.
const H = 37;
const W = 53;
const N = 1003;
const TAPS = 19;
const C = 5;

fn median(a: u8, b: u8, c: u8) -> u8 = max(min(a, b), min(max(a, b), c));

kernel fir(x: f32[N + TAPS - 1], h: f32[TAPS]) -> (y: f32[N]) {
  y[i] = sum[k < TAPS](h[k] * x[i + k]);
}

kernel fir_integers(x: i16[N + TAPS - 1], h: i16[TAPS]) -> (y: i16[N]) {
  y[i] = i16(sum[k < TAPS](i32(h[k]) * i32(x[i + k])) >> 15);
}

kernel layer(src: f32[C, H, W], w: f32[3, C, 3, 3], bias: f32[3]) -> (dst: f32[3, H, W]) {
  dst[o, y, x] = max(bias[o] + sum[c < C, u < 3, v < 3](
      w[o, c, u, v] * src[c, clamp(y + u - 1, 0, H - 1), clamp(x + v - 1, 0, W - 1)]), 0);
}

kernel median3x3(src: u8[H + 2, W + 2]) -> (dst: u8[H, W]) {
  let lo[y < H, x < W + 2] = min(min(src[y, x], src[y + 1, x]), src[y + 2, x]);
  let hi[y < H, x < W + 2] = max(max(src[y, x], src[y + 1, x]), src[y + 2, x]);
  let mid[y < H, x < W + 2] = median(src[y, x], src[y + 1, x], src[y + 2, x]);
  dst[y, x] = median(max(max(lo[y, x], lo[y, x + 1]), lo[y, x + 2]), median(mid[y, x], mid[y, x + 1], mid[y, x + 2]),
                     min(min(hi[y, x], hi[y, x + 1]), hi[y, x + 2]));
}

kernel median_floats(x: f32[N + 2]) -> (y: f32[N]) {
  y[i] = max(min(x[i], x[i + 1]), min(max(x[i], x[i + 1]), x[i + 2]));
}

kernel gradient(src: u8[H + 2, W + 2]) -> (dst: u8[H, W]) {
  let p = i16(src);
  dst[y, x] = u8(min(abs(3 * p[y, x + 2] + 2 * p[y + 1, x + 2] - 3 * p[y, x] - 2 * p[y + 1, x] - 7) + (p[y + 2, x] >> 1), 255));
}

kernel halfwords(a: u16[N + 1], gain: u8) -> (b: u16[N]) {
  b[i] = max((a[i] >> 2) + (a[i + 1] & 1023) * 5, u16(gain));
}

kernel integers(a: i32[N], b: u32[N], c: i8[N]) -> (p: i32[N], q: u32[N], r: i8[N], s: i64[N]) {
  p[i] = a[i] / 7 + a[i] % -10 + a[i] * i32(b[i]) + abs(a[i]);
  q[i] = b[i] / 1000003 + popcount(b[i]) + ilog2(b[i]) + bitrev(b[i], 20) + (b[i] << (b[i] & 63));
  r[i] = c[i] * c[i] - (c[i] >> 2) + i8(a[i] < i32(c[i]));
  s[i] = i64(c[i]) * 1000 - i;
}

kernel floats(x: f32[N], n: i32[N]) -> (p: f32[N], q: i32[N], r: u8[N], s: bool[N]) {
  p[i] = floor(x[i] * 9) + ceil(x[i] * 5) + round(x[i] * 7) + f32(n[i] >> 20) / 3;
  q[i] = i32(bitcast(f32, n[i]));
  r[i] = u8(x[i] * 300);
  s[i] = bitcast(f32, n[i]) <= x[i];
}

kernel reductions(x: f32[H, N], v: u8[H, W]) -> (total: f32, peak: f32[H], lowest: u8[W], some: bool[H], where: i64[H]) {
  total = sum[i < H, j < N](x[i, j] * x[i, j]);
  peak[i] = max[j < N](x[i, j]);
  lowest[j] = min[i < H](v[i, j]);
  some[i] = any[j < W](v[i, j] == 3);
  where[i] = argmax[j < 9](v[i, j]);
}

kernel triangle(x: i32[W]) -> (y: i32[W]) {
  y[i] = sum[k < i + 1](x[i - k]);
}

kernel histogram(v: u8[H, W]) -> (counts: u32[256]) {
  let h[256] = scatter[y < H, x < W](v[y, x], u32(1));
  counts = h;
}

kernel transpose(a: u16[H, W]) -> (b: u16[W, H]) {
  b[i, j] = a[j, i];
}

kernel normalize(x: f32[N], t: f32) -> (y: f32[N], norm: f32) {
  norm = sqrt(sum[i < N](x[i] * x[i]));
  let scale = exp(t) / norm;
  y[i] = x[i] * scale + sin(f32(i));
}

kernel smooth(x: f32[H, 20]) -> (y: f32[H, 20]) {
  let running[c < H] = scan[t < 20](s = 0; 0.75 * s + 0.25 * x[c, t]);
  y = running;
}

kernel planes(p: f32[C + 4, H, W + 1], w: f32[5]) -> (g: f32[C, H, W]) {
  g[z, y, x] = sum[u < 5](w[u] * p[z + u, y, x]);
}

kernel cube(b: f32[C + 2, H + 2, W + 2]) -> (c: f32[C, H, W]) {
  c[z, y, x] = sum[a < 3, u < 3, v < 3](b[z + a, y + u, x + v]);
}

kernel rectify(x: f32[N]) -> (y: f32[N]) {
  y = max(x, 0) * x;
}

kernel matches(v: u32[H, W]) -> (first: i64[H], last: i32[W]) {
  first[i] = min[j < W](v[i, j] % 256 == 7 ? j + 300 : 1000);
  last[j] = i32(max[i < H](v[i, j] % 256 != 7 ? -1 : i));
}

kernel extremes(n: i32[H, W]) -> (least: f32[H], most: f32[H], where: i64[H]) {
  let x = bitcast(f32, n);
  least[i] = min[j < W](x[i, j]);
  most[i] = max[j < W, k < 2](x[i, j] * f32(k + 1));
  where[i] = argmin[j < W](x[i, j]);
}

kernel complex_product(x: f32[3, N]) -> (p: c64[3]) {
  p[i] = prod[j < N - i](c64(1 + x[i, j] / 1000, x[i, j] / 100));
}

kernel bytes(p: u8[H, W], q: u8[H, W, 3], t: u8) -> (g: u8[H, W]) {
  g[y, x] = p[y, clamp(x - 2, 0, W - 1)] > t || q[y, x, 1] == 3 ? ~p[y, min(x + 1, W - 1)] - q[y, x, 2] : p[y, x] * 3;
}

kernel halfword_border(a: u16[H, W]) -> (b: u16[H, W]) {
  b[y, x] = a[y, x] <= a[y, max(x - 1, 0)] ? a[y, min(x + 1, W - 1)] : a[y, x] >> 1;
}

kernel weighted(v: u16[H, W], w: f32[W]) -> (totals: f32[H, 30, 10]) {
  let h[y < H, 30, 10] = scatter[x < W](v[y, x] % 30, v[y, x] / 8 % 10, w[x] * w[x]);
  totals = h;
}

kernel prefix(x: i32[N], v: f32[H, W]) -> (y: i32[N], down: f32[H, W]) {
  y = cumsum(x) + x;
  down = cumsum(v, axis = 0);
}

kernel clamped_planes(a: f32[35, 28, 131]) -> (c: f32[35, 27, 127]) {
  let p[z < 39, y < 28, x < 131] = a[clamp(z - 2, 0, 34), y, x];
  c[z, y, x] = (p[z + 1, y + 1, x + 2] < p[z + 3, y, x + 2]
      ? max(max(p[z + 4, y, x], p[z + 1, y + 1, x + 3]) + p[z + 4, y, x + 3] * 2, p[z, y, x + 1]) + p[z + 2, y + 1, x + 2]
      : p[z, y + 1, x + 2]) - p[z + 4, y, x + 2];
}

kernel wide_scan(x: i64[9, 8], a: i32[H, W]) -> (y: i64[8, 9], z: i32[H, H]) {
  z[i, j] = sum[k < W](a[i, k] + a[j, k]);
  let t[j < 8] = scan[i < 9](s = 0; (s >> 1) + x[i, j]);
  y = t;
}

kernel chosen_by_sum(x: f32[H, 200], v: u32[H, 4]) -> (y: u32[H]) {
  y[i] = v[i, i64(u8(sum[k < 200](x[i, k] * x[i, k]) * 0 + 2)) % 4];
}

kernel inverse(x: c64[2, C, 512]) -> (y: c64[2, C, 512]) {
  y = ifft(x);
}

kernel filtered(x: f32[C, 2048], h: c64[1025]) -> (y: c64[C, 1025]) {
  let spectrum = rfft(x);
  y[c, k] = spectrum[c, k] * h[k];
}
