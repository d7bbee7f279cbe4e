// Real, inverse and two-dimensional transforms, of smooth and prime lengths.
// run: --spes 6 --kernel plane
// run: --spes 3 --kernel plane -D H=30 -D W=101
// run: --spes 4 --kernel filter
// run: --spes 6 --kernel filter -D N=131072 => k in
// run: --spes 3 --kernel filter -D N=2
// run: --spes 2 --kernel filter -D N=1009
// run: --spes 8 --kernel wide
const H = 128;
const W = 256;
const N = 4096;
kernel plane(x: c64[H, W]) -> (y: c64[H, W]) {
  y = fft(fft(x), axis = 0);
}
kernel filter(x: f32[N]) -> (spectrum: c64[N / 2 + 1], back: f32[N]) {
  spectrum = rfft(x);
  back = irfft(spectrum, N);
}
kernel wide(x: c128[3, 3000]) -> (y: c128[3, 3000]) {
  y = ifft(x);
}
