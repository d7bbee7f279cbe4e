// One-dimensional transforms of any length. Pick one with --kernel. Inverses divide by N, as NumPy's do.
const N = 1000;

kernel forward(x: c64[N]) -> (y: c64[N]) {
  y = fft(x);
}

kernel inverse(x: c64[N]) -> (y: c64[N]) {
  y = ifft(x);
}

kernel real_forward(x: f32[N]) -> (y: c64[N / 2 + 1]) {
  y = rfft(x);
}

kernel real_inverse(x: c64[N / 2 + 1]) -> (y: f32[N]) {
  y = irfft(x, N);
}

// Real and imaginary parts in arrays of their own.
kernel split_forward(x_re: f32[N], x_im: f32[N]) -> (y_re: f32[N], y_im: f32[N]) {
  let y = fft(c64(x_re, x_im));
  y_re = re(y);
  y_im = im(y);
}

kernel split_inverse(x_re: f32[N], x_im: f32[N]) -> (y_re: f32[N], y_im: f32[N]) {
  let y = ifft(c64(x_re, x_im));
  y_re = re(y);
  y_im = im(y);
}

kernel double_forward(x: c128[N]) -> (y: c128[N]) {
  y = fft(x);
}

kernel double_inverse(x: c128[N]) -> (y: c128[N]) {
  y = ifft(x);
}
