kernel narrow_sums(x: u8[300], h: i16[4]) -> (y: u8) {
  let fits = sum[k < 255](x[k] & 1);
  let wraps = sum[k < 256](x[k] & 1);
  //~ 15: error[narrow-sum]: this 'sum' of u8 values can reach 256, and would wrap
  let signed = sum[u < 2, v < 2](h[2 * u + v] / 2);
  //~ 16: error[narrow-sum]: this 'sum' of i16 values can reach 65532, and would wrap
  let running = cumsum(x);
  //~ 17: warning[narrow-sum]: this 'cumsum' of u8 values can reach 76500, and would wrap
  y = fits;
}
