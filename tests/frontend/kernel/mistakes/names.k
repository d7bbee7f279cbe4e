const WIDTH = 4;
fn forever(n: i32) -> i32 = forever(n);
//~ 29: error[recursion]: 'forever' calls itself
fn early(n: i32) -> i32 = n + LATE;
//~ 31: error[unknown-name]: there is no value named 'LATE'
const LATE = 1;
kernel names(x: f32[WIDTH], t: float) -> (y: f32[WIDHT]) {
//~ 32: error[unknown-name]: there is no type named 'float'
//~ 50: error[unknown-name]: there is no value named 'WIDHT'
  let x = 1;
  //~ 7: error[name-taken]: 'x' is already declared
  let a[i < 4] = sum[i < 2](1);
  //~ 22: error[name-taken]: 'i' is already declared
  let b = sine(1.0);
  //~ 11: error[unknown-name]: there is no function named 'sine'
  let c = mean[k < 4](1);
  //~ 11: error[unknown-name]: there is no reduction named 'mean'
  let d = sum(1);
  //~ 11: error[type-mismatch]: 'sum' is not a function
  let e = early;
  //~ 11: error[type-mismatch]: 'early' is a function, not a value
  for s < 2 { let inner = s; }
  y = inner;
  //~ 7: error[unknown-name]: there is no value named 'inner'
}
