const H = 64;
const N = 64;

kernel real(x: f32[N]) -> (y: c64[N / 2 + 1]) {
  y = rfft(x);
}

kernel plane(x: c64[H, N]) -> (y: c64[H, N]) {
  y = fft(fft(x), axis = 0);
}

kernel wide(x: c128[N]) -> (y: c128[N]) {
  y = fft(x);
}
