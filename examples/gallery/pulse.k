// The spectrum of a rectangular pulse in N samples: the sampled sinc function, with zeros at multiples of N / width.
//
// case N=8: 4 => [4, c64(1, -1 - sqrt(2)), 0, c64(1, 1 - sqrt(2)), 0, c64(1, sqrt(2) - 1), 0, c64(1, 1 + sqrt(2))]
// sweep N: 64
const N = 64;

kernel pulse(width: i32) -> (spectrum: c64[N]) {
  let signal[t < N] = c64(i32(t) < width);
  spectrum = fft(signal);
}
