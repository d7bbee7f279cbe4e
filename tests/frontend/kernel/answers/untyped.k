// Untyped values are exact, and take their type from their context.
// case: true; 3 => [4, -4, 1, 3, 11, 6, 8]; [4294967280, 2147483647, 7, 4294967295]; [0.5, 3, 1, 0, 3.5]
// case: false; 32 => [4, -4, 1, 3, 11, 6, 8]; [4294967280, 2147483647, 4294967295, 0]; [0.5, 3, 2.5, 0, 3.5]
const MASK = ~15;
const HIGH = 0xFFFFFFFF00000000 & ~0xFF;
const SEVEN = 7;
fn twice(n: i64) -> i64 = 2 * n;
const WHOLE: i64[7] = [(1 << 200) >> 198, -7 / 2, -7 % 2, bitrev(6, 3), 011, sum[k < 4](k), twice(4)];
kernel untyped(c: bool, n: u8) -> (whole: i64[7], words: u32[4], reals: f32[5]) {
  whole = WHOLE;
  words[i] = i == 0 ? MASK : i == 1 ? ~0 >> 1 | u32(u64(n) & HIGH) : i == 2 ? (1 << n) - 1 : c ? 0xFFFFFFFF : 0;
  reals[i] = i == 0 ? 1.0 / 2 : i == 1 ? 6 / 2 : i == 2 ? (c ? 1 : 2.5) : i == 3 ? f32(1 / 2) : SEVEN / 2.0;
}
