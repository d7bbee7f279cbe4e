kernel types(x: f32, d: f64, n: i32, b: bool, z: c64, byte: u8) -> (y: f32) {
  let a1 = x + n;
  //~ 14: error[type-mismatch]: the operands of '+' must have one type, but they are f32 and i32
  let a2 = z * d;
  //~ 14: error[type-mismatch]: the operands of '*' must have one type, but they are c64 and f64
  let a3 = n ? 1 : 2;
  //~ 12: error[type-mismatch]: the condition of '?:' must be bool, but this is i32
  let a4 = x << 1;
  //~ 14: error[type-mismatch]: '<<' takes integers, not f32
  let a5 = sqrt(n);
  //~ 12: error[type-mismatch]: 'sqrt' takes floats, not i32
  let a6 = f32(z);
  //~ 16: error[type-mismatch]: a c64 cannot be converted to f32
  let a7 = z < z;
  //~ 14: error[type-mismatch]: '<' takes real numbers, not c64
  let a8 = b + b;
  //~ 14: error[type-mismatch]: '+' takes real numbers, not bool
  let a9 = ~b;
  //~ 12: error[type-mismatch]: '~' takes integers, not bool
  let b1 = bitcast(u8, x);
  //~ 12: error[type-mismatch]: 'bitcast' needs equal widths, but f32 has 32 bits and u8 has 8
  let b2 = sum[k < 3](b);
  //~ 12: error[type-mismatch]: 'sum' takes real numbers, not bool
  let b3 = all[k < 3](n);
  //~ 23: error[type-mismatch]: the term of 'all' must be bool, but this is i32
  let b4 = sum[k < x](n);
  //~ 20: error[type-mismatch]: a bound must be an integer, but this is f32
  let b5 = b ? x : n;
  //~ 14: error[type-mismatch]: the operands of '?:' must have one type, but they are f32 and i32
  let b6 = x * (1 << n);
  //~ 19: error[type-mismatch]: '<<' takes integers, not f32
  let one = 1;
  let b7 = x * one;
  //~ 14: error[type-mismatch]: the operands of '*' must have one type, but they are f32 and i64
  y = d;
  //~ 7: error[type-mismatch]: the value of 'y' must be f32, but this is f64
}
