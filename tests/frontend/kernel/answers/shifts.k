// A count of any type is out of range as it stands, not after it is cut to the left operand's type.
// case: [1, -8, -8, 64, -1, 5]; [3, 2, 256, -1, 8, 4294967297]
//   => [8, -32, 0, 0, 0, 0]; [0, -2, -1, 0, -1, 0]; [0, 62, 0, 0, 0, 0]; [8, 4, 0, 0, 256, 0]
// sweep N: 33
const N = 6;
kernel shifts(a: i8[N], n: i64[N]) -> (left: i8[N], right: i8[N], logical: u8[N], one: u16[N]) {
  left = a << n;
  right = a >> n;
  logical = u8(a) >> n;
  one = 1 << n;
}
