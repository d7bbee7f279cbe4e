// Indices that floats compute from the axes, and mirrored borders, stay within a box around the tile.
// run: --spes 6
// run: --spes 3 -D H=301 -D W=1031 -D STEP=0.375
const H = 700;
const W = 900;
const STEP = 1.4375;
fn place(i: i64) -> f32 = (f32(i) + 0.5) * STEP - 0.5;
kernel resample(x: u8[H, W]) -> (small: u8[500, 640], turned: u8[H, W], mirrored: u8[H, W]) {
  small[i, j] = (let row = i32(floor(place(i))); let column = i32(clamp(place(j), 0, W - 1));
                 x[clamp(row, 0, H - 1), clamp(column, 0, W - 1)] ^ x[clamp(row + 1, 0, H - 1), clamp(column, 0, W - 1)]);
  turned[i, j] = x[clamp(i32(0.875 * f32(i) - 0.25 * f32(j) + 90), 0, H - 1), clamp(i32(f32(i) / 4 + 0.875 * f32(j)), 0, W - 1)];
  mirrored[i, j] = x[abs(i - 2), W - 1 - abs(W - 2 - j)] + x[H - 1 - abs(H - 3 - i), abs(j - 1)];
}
