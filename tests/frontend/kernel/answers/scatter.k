// case: [[0, 3, 3], [7, 1, 3]] => [1, 1, 0, 4]; [[1, 0, 0, 2], [0, 1, 0, 2]]; [[0, 0], [1, 3]]; [0, 1, 0, 0]
// sweep N: 1 100 5000
const N = 3;
kernel scatters(x: u8[2, N]) -> (counts: u32[4], by_row: f32[2, 4], pairs: i64[2, 2], lower: i64[4]) {
  let h[4] = scatter[r < 2, k < N](x[r, k] % 4, u32(1));
  counts = h;
  let rows[r < 2, 4] = scatter[k < N](x[r, k] & 3, f32(1));
  by_row = rows;
  let joint[2, 2] = scatter[1 <= k < N](1, x[1, k] >> 1 & 1, 2 * k - 1);
  pairs = joint;
  let below[4] = scatter[r < 2, k < r](r - k, 1);
  lower = below;
}
