// case N=2: 2; [1, -3]; [1, 1] => [3, 0]
// sweep N: 1 3 4 5 17 4099
const N = 64;
fn relu(v: f32) -> f32 = max(v, 0);
kernel axpy(a: f32, x: f32[N], y: f32[N]) -> (z: f32[N]) {
  let t = a * x + y;
  z = relu(t);
}
