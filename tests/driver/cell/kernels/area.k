// A running sum that a scan crosses is cut with it, so that one pass does both.
// run: --spes 6 => .reached
// run: --spes 3 -D H=67 -D W=1031 --buffers 1
const H = 301;
const W = 777;
kernel area(x: u8[H, W]) -> (table: u32[H, W], twice: i64[H, W]) {
  table = cumsum(cumsum(u32(x)), axis = 0);
  twice = cumsum(cumsum(i64(x), axis = 0));
}
