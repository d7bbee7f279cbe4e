// Motion search: for each block of a frame, the offset in the frame before with the least sum of absolute differences.
// The frame before has a border of REACH pixels, and the offset is (dy + REACH) * SIDE + dx + REACH.
//
// case H=2 W=2 BLOCK=2 REACH=1: [[5, 6], [7, 8]]; [[0, 0, 0, 0], [0, 0, 5, 6], [0, 0, 7, 9], [0, 0, 0, 0]] => [[5]]
// sweep W: 48
const H = 240;
const W = 320;
const BLOCK = 16;
const REACH = 8;
const SIDE = 2 * REACH + 1;

kernel block_match(now: u8[H, W], before: u8[H + 2 * REACH, W + 2 * REACH]) -> (motion: i32[H / BLOCK, W / BLOCK]) {
  let cost[by < H / BLOCK, bx < W / BLOCK, dy < SIDE, dx < SIDE] = sum[y < BLOCK, x < BLOCK](
      abs(i32(now[by * BLOCK + y, bx * BLOCK + x]) - i32(before[by * BLOCK + dy + y, bx * BLOCK + dx + x])));
  motion[by, bx] = i32(argmin[d < SIDE * SIDE](cost[by, bx, d / SIDE, d % SIDE]));
}
