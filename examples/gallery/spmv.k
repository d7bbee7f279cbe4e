// A sparse matrix, in compressed rows, times a vector. Offsets and columns that are out of range are clamped.
//
// case N=3 NONZEROS=4: [0, 2, 2, 4]; [0, 2, 1, 2]; [1, 2, 3, 4]; [1, 10, 100] => [201, 0, 430]
// sweep N: 37
const N = 4096;
const NONZEROS = 16 * N;

kernel spmv(starts: u32[N + 1], columns: u32[NONZEROS], values: f32[NONZEROS], x: f32[N]) -> (y: f32[N]) {
  y[row] = sum[starts[row] <= k < min(starts[row + 1], NONZEROS)](values[k] * x[min(columns[k], N - 1)]);
}
