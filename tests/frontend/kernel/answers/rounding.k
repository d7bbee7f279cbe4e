// case: [0.5, 1.5, 2.5, -2.5, -0.25, 0.0 / 0]
//   => [0, 2, 2, -2, 0, 0.0 / 0]; [0, 1, 2, -3, -1, 0.0 / 0]; [1, 2, 3, -2, 0, 0.0 / 0];
//      [0.5, 1.5, 2, -1, -0.25, 0.0 / 0]; [0.5, 1.5, 0.5, 1.5, 1.75, 0.0 / 0]
const N = 6;
kernel rounding(x: f64[N]) -> (near: f64[N], down: f64[N], up: f64[N], held: f64[N], rest: f64[N]) {
  near = round(x);
  down = floor(x);
  up = ceil(x);
  held = clamp(x, -1, 2);
  rest = x % 2;
}
