const THIRD = 1 / 3;
const HUGE = 1 << 5000;
//~ 16: error[constant-too-large]: this integer needs more than 4096 bits, the limit
kernel literals(x: f32, byte: u8, word: u32) -> (y: f32) {
  let a = byte + 256;
  //~ 18: error[does-not-fit]: 256 does not fit u8, the type that is needed here
  let b = word & -16;
  //~ 18: error[does-not-fit]: -16 does not fit u32, the type that is needed here
  let c = byte * 0.5;
  //~ 18: error[does-not-fit]: 0.5 does not fit u8, the type that is needed here
  let d = x * 1e39;
  //~ 15: error[does-not-fit]: 1e+39 does not fit f32, the type that is needed here
  let e = x * (1 / 2);
  //~ 15: error[inexact-division]: a division of integers drops its remainder where a float is needed
  let f = x * THIRD;
  //~ 15: error[inexact-division]: a division of integers drops its remainder where a float is needed
  let g = pow(x, 1 / 3) + 1.0f;
  //~ 18: error[inexact-division]: a division of integers drops its remainder where a float is needed
  //~ 27: error[syntax]: '1.0f' is not a number
  let h = 1 << 63;
  //~ 11: error[does-not-fit]: 9223372036854775808 does not fit i64, the type that is needed here
  y = x > 0 && 1 ? 1 : 0;
  //~ 16: error[type-mismatch]: a bool is needed here, but 1 is a number
}
