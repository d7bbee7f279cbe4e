const H = 1080;
const W = 1920;

kernel grey(src: u8[H, W, 3]) -> (dst: u8[H, W]) {
  dst[y, x] = u8((9798 * u32(src[y, x, 0]) + 19235 * u32(src[y, x, 1]) + 3735 * u32(src[y, x, 2]) + 16384) >> 15);
}

kernel smooth(src: u8[H, W, 3]) -> (dst: u8[H, W, 3]) {
  let p[y < H + 2, x < W + 2, c < 3] = u16(src[clamp(y - 1, 0, H - 1), clamp(x - 1, 0, W - 1), c]);
  let across[y < H + 2, x < W, c < 3] = p[y, x, c] + 2 * p[y, x + 1, c] + p[y, x + 2, c];
  dst[y, x, c] = u8((across[y, x, c] + 2 * across[y + 1, x, c] + across[y + 2, x, c] + 8) >> 4);
}

fn middle(a: u8, b: u8, c: u8) -> u8 = max(min(a, b), min(max(a, b), c));

// The median of nine is that of the rows' greatest least, middle middle and least greatest.
kernel median(src: u8[H, W]) -> (dst: u8[H, W]) {
  let p[y < H + 2, x < W + 2] = src[clamp(y - 1, 0, H - 1), clamp(x - 1, 0, W - 1)];
  let low[y < H + 2, x < W] = min[t < 3](p[y, x + t]);
  let mid[y < H + 2, x < W] = middle(p[y, x], p[y, x + 1], p[y, x + 2]);
  let high[y < H + 2, x < W] = max[t < 3](p[y, x + t]);
  dst[y, x] = middle(max[t < 3](low[y + t, x]), middle(mid[y, x], mid[y + 1, x], mid[y + 2, x]), min[t < 3](high[y + t, x]));
}

kernel median_rgb(src: u8[H, W, 3]) -> (dst: u8[H, W, 3]) {
  let p[y < H + 2, x < W + 2, c < 3] = src[clamp(y - 1, 0, H - 1), clamp(x - 1, 0, W - 1), c];
  let low[y < H + 2, x < W, c < 3] = min[t < 3](p[y, x + t, c]);
  let mid[y < H + 2, x < W, c < 3] = middle(p[y, x, c], p[y, x + 1, c], p[y, x + 2, c]);
  let high[y < H + 2, x < W, c < 3] = max[t < 3](p[y, x + t, c]);
  dst[y, x, c] = middle(max[t < 3](low[y + t, x, c]), middle(mid[y, x, c], mid[y + 1, x, c], mid[y + 2, x, c]),
                        min[t < 3](high[y + t, x, c]));
}
