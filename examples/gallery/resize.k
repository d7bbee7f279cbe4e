// Bilinear resize of a grey picture, with pixel centres aligned and weights of 8 bits.
//
// case H=1 W=2 NEW_H=1 NEW_W=4: [[0, 100]] => [[0, 25, 75, 100]]
// sweep W: 37 300
const H = 240;
const W = 320;
const NEW_H = H * 3 / 2;
const NEW_W = W * 3 / 2;

// Where the centre of a new pixel lies among the old ones, in 256ths.
fn place(i: i64, old: i64, new: i64) -> i64 = clamp((2 * i + 1) * old * 128 / new - 128, 0, (old - 1) * 256);
fn blend(a: u32, b: u32, at: i64) -> u32 = a * u32(256 - at % 256) + b * u32(at % 256);

kernel resize(src: u8[H, W]) -> (dst: u8[NEW_H, NEW_W]) {
  let px[x < NEW_W] = place(x, W, NEW_W);
  let py[y < NEW_H] = place(y, H, NEW_H);
  let tall[y < NEW_H, x < W] = blend(u32(src[py[y] / 256, x]), u32(src[min(py[y] / 256 + 1, H - 1), x]), py[y]);
  dst[y, x] = u8((blend(tall[y, px[x] / 256], tall[y, min(px[x] / 256 + 1, W - 1)], px[x]) + 32768) >> 16);
}
