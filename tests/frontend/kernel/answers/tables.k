// case: [0, 3, 255] => [10, 40, 40]; [0, 9, 1]; c128(0, 2)
const T: i16[2, 2] = [[10, 20], [30, 40]];
const Z: c128[2] = [1, c128(0, 2)];
const SCALE: f64 = 1;
kernel tables(x: u8[3]) -> (y: i16[3], squared: u8[3], z: c128) {
  y[i] = T[x[i] >> 1 & 1, x[i] & 1];
  let squares[v < 256] = u8(v * v);
  squared[i] = squares[x[i]];
  z = SCALE * prod[k < 2](Z[k]);
}
