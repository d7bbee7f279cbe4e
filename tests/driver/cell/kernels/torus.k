// Reads that wrap around take a window at each edge and corner, where the whole array would need a cache.
// run: --spes 6
// run: --spes 2 -D H=129 -D W=131 --buffers 1
const H = 523;
const W = 1024;
kernel torus(u: u8[H, W], x: f32[H * W]) -> (n: u8[H, W], shifted: f32[H * W]) {
  n[y, i] = sum[a < 3, b < 3](u[(y + a + H - 1) % H, (i + b - 1) % W] & 1);
  shifted[i] = x[(i + H * W / 2) % (H * W)] - x[(i - 5) % (H * W)];
}
