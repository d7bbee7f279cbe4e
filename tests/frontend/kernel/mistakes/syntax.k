const N = 4
//~ 12: error[syntax]: expected ';' before 'fn'
fn twice(x: f32) = 2 * x;
//~ 18: error[syntax]: expected '->' before '='
kernel syntax(x: f32[N]) -> (y: f32[N]) {
  let a = (x + 1;
  //~ 17: error[syntax]: expected ')' before ';'
  let b = x * ;
  //~ 15: error[syntax]: expected a value before ';'
  let kernel = 1;
  //~ 7: error[syntax]: expected a name before 'kernel'
  let c = x
  //~ 12: error[syntax]: expected ';' before 'y'
  y[i] = x[i] x[i];
  //~ 15: error[syntax]: expected ';' before 'x'
}
