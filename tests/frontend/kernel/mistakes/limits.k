kernel limits(n: i64, m: u32, big: f32[1 << 20, 1 << 19], deep: u8[1, 1, 1, 1, 1, 1, 1, 1, 1]) -> (y: i64) {
//~ 31: error[array-too-large]: 'big' is f32[1048576, 524288], which takes 2.199e+12 bytes; the limit for one
//~ 59: error[rank-too-high]: 'deep' has 9 dimensions, and the limit is 8
  let fits = sum[k < m](k);
  let from_below = sum[n <= k < 4](k);
  //~ 24: error[unbounded-loop]: this bound may be -9223372036854775808, and the limit for one that depends on
  y = sum[k < n](k);
  //~ 15: error[unbounded-loop]: this bound may be 9223372036854775807, and the limit for one that depends on
}
