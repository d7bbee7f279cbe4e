// As in NumPy, a spectrum is cut or filled up to suit the length, and the parts that must be zero are ignored.
// case: [c128(6, 5), c128(0, 3)] => [3, 3]; [2, 2 - sqrt(3), 2 + sqrt(3)]; [1.5, 0, 1.5, 3]; [6]
kernel irfft_lengths(z: c128[2]) -> (two: f64[2], three: f64[3], four: f64[4], one: f64[1]) {
  two = irfft(z, 2);
  three = irfft(z, n = 3);
  four = irfft(z, 4);
  one = irfft(z, 1);
}
