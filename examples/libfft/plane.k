// Two-dimensional transforms of any size. Pick one with --kernel. Inverses divide by H * W, as NumPy's do.
const H = 120;
const W = 160;

kernel forward(x: c64[H, W]) -> (y: c64[H, W]) {
  y = fft(fft(x), axis = 0);
}

kernel inverse(x: c64[H, W]) -> (y: c64[H, W]) {
  y = ifft(ifft(x), axis = 0);
}

kernel real_forward(x: f32[H, W]) -> (y: c64[H, W / 2 + 1]) {
  y = fft(rfft(x), axis = 0);
}

kernel real_inverse(x: c64[H, W / 2 + 1]) -> (y: f32[H, W]) {
  y = irfft(ifft(x, axis = 0), W);
}

// Real and imaginary parts in arrays of their own.
kernel split_forward(x_re: f32[H, W], x_im: f32[H, W]) -> (y_re: f32[H, W], y_im: f32[H, W]) {
  let y = fft(fft(c64(x_re, x_im)), axis = 0);
  y_re = re(y);
  y_im = im(y);
}

kernel split_inverse(x_re: f32[H, W], x_im: f32[H, W]) -> (y_re: f32[H, W], y_im: f32[H, W]) {
  let y = ifft(ifft(c64(x_re, x_im)), axis = 0);
  y_re = re(y);
  y_im = im(y);
}

kernel double_forward(x: c128[H, W]) -> (y: c128[H, W]) {
  y = fft(fft(x), axis = 0);
}

kernel double_inverse(x: c128[H, W]) -> (y: c128[H, W]) {
  y = ifft(ifft(x), axis = 0);
}
