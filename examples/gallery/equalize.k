// Histogram equalisation of a grey picture.
//
// case H=1 W=5: [[10, 10, 11, 12, 200]] => [[102, 102, 153, 204, 255]]
// sweep W: 1 67
const H = 240;
const W = 320;

kernel equalize(src: u8[H, W]) -> (dst: u8[H, W]) {
  let counts[256] = scatter[y < H, x < W](src[y, x], u32(1));
  let curve = u8(u64(cumsum(counts)) * 255 / (H * W));
  dst[y, x] = curve[src[y, x]];
}
