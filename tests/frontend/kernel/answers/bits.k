// case: [0, 1, 6, -1, -32768] => [0, 1, 2, 16, 1]; [0, 0, 2, 0, 0]; [0, 8, 6, 15, 0]; [0, 0, 4, 65532, 32768]
// sweep N: 35
const N = 5;
kernel bits(a: i16[N]) -> (ones: i16[N], top: i16[N], mirrored: i16[N], masked: u16[N]) {
  ones = popcount(a);
  top = ilog2(a);
  mirrored = bitrev(a, 4);
  masked = u16(a) & ~3;
}
