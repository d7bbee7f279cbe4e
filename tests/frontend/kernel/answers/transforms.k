// case: [[1, 2, 3, 4], [0, 1, 0, 0]]
//   => [[10, c64(-2, 2), -2, c64(-2, -2)], [1, c64(0, -1), -1, c64(0, 1)]]; [[0.5, 1.5, 1.5, 2], [0.5, 0.5, 1.5, 2]];
//      [[10, c64(-2, 2), -2], [1, c64(0, -1), -1]]; [[1, 2, 3, 4], [0, 1, 0, 0]]
// sweep N: 1 2 3 7 30 64
const N = 4;
kernel transforms(x: f32[2, N]) -> (forward: c64[2, N], down: c64[2, N], half: c64[2, N / 2 + 1], back: f32[2, N]) {
  forward = fft(c64(x));
  down = ifft(c64(x), axis = 0);
  half = rfft(x);
  back = irfft(half, N);
}
