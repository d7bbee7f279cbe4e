// Rows of 8-bit weights times an 8-bit vector, where each run of GROUP weights has a scale of its own.
//
// case M=1 N=4 GROUP=2: [[1, -2, -128, 127]]; [[0.5, 2]]; [3, 4, -128, 1] => [33019.5]
// sweep N: 32 352
const M = 256;
const N = 4096;
const GROUP = 32;

kernel quantized_dot(w: i8[M, N], scale: f32[M, N / GROUP], x: i8[N]) -> (y: f32[M]) {
  y[r] = sum[g < N / GROUP](scale[r, g] * f32(sum[k < GROUP](i32(w[r, g * GROUP + k]) * i32(x[g * GROUP + k]))));
}
