// case: [[1, 2, 3], [4294967295, 1, 1]] => [[1, 3, 6], [4294967295, 0, 1]]; [[1, 2, 3], [0, 3, 4]];
//   [[c64(1, 1), c64(3, 2), c64(6, 3)], [c64(7, 1), c64(8, 2), c64(9, 3)]]
// sweep N: 1 17 130
const N = 3;
kernel running(x: u32[2, N]) -> (across: u32[2, N], down: u32[2, N], z: c64[2, N]) {
  across = cumsum(x);
  down = cumsum(x, axis = 0);
  z = cumsum(c64(x & 7, 1), axis = -1);
}
