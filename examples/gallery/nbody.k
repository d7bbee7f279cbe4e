// The acceleration of each of N bodies by the gravity of all, softened at short range.
//
// case N=2 SOFTENING=16: [[0, 3], [0, 0], [0, 0]]; [125, 250] => [[6, -3], [0, 0], [0, 0]]
// sweep N: 1 50
const N = 1024;
const SOFTENING = 0.01;

kernel nbody(position: f32[3, N], mass: f32[N]) -> (acceleration: f32[3, N]) {
  fn apart(axis: i64, i: i64, j: i64) -> f32 = position[axis, j] - position[axis, i];
  acceleration[axis, i] = sum[j < N]((
      let squared = SOFTENING + sum[d < 3](apart(d, i, j) * apart(d, i, j));
      apart(axis, i, j) * (mass[j] / (squared * sqrt(squared)))));
}
