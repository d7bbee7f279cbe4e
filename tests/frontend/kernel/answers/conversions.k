// case: [-1.9, 2.9, 300, -1e30, 0.0 / 0]; [-1, 256, 129, 0, 5]
//   => [0, 2, 255, 0, 0]; [-1, 2, 300, -2147483648, 0]; [-1, 0, -127, 0, 5]; [true, true, true, false, true]
// sweep N: 19
const N = 5;
kernel conversions(x: f32[N], n: i32[N]) -> (byte: u8[N], word: i32[N], wrapped: i8[N], truth: bool[N]) {
  byte = u8(x);
  word = i32(x);
  wrapped = i8(n);
  truth = bool(n);
}
