// case: [c64(3, 4), c64(3e30, 4e30)]; [c64(1, -2), c64(0, 1e30)]
//   => [c64(-1, 2), c64(4, -3)]; [1, 1]; c64(11, -2); c64(-5, 8); c64(-4, 3); [true, false]
kernel complex(a: c64[2], b: c64[2]) -> (q: c64[2], size: f32[2], p: c64, mixed: c64, turned: c64, same: bool[2]) {
  q = a / b;
  let re[i < 2] = re(a[i]);
  size = abs(a) / re * 0.6;
  p = a[0] * b[0];
  mixed = 1 - 2 * conj(a[0]);
  turned = a[0] * cis(pi / 2);
  same = a == c64(3, im(a));
}
