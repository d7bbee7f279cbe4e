/* This kernel is(not) one. */
const N = 100;

kernel squares(x: i32[N]) -> (y: i32[N]) {
  y = x * x;
}
