// case: [7, 8]; [1, 2]; 0 => 0; 1; 32767; -1.0 / 0; true; false; 0; c64(1, 0)
// case: [7, 8]; [1, 2]; 2 => 15; 2; 7; 2; false; true; 1; c64(1, 3)
kernel no_terms(a: i16[2], x: f32[2], count: u8)
    -> (s: i32, p: f32, lo: i16, hi: f32, every: bool, some: bool, best: i64, z: c64) {
  let n = min(count, 2);
  s = sum[k < n](i32(a[k]));
  p = prod[k < n](x[k]);
  lo = min[k < n](a[k]);
  hi = max[k < n](x[k]);
  every = all[k < n](a[k] == 7);
  some = any[k < n](a[k] == 7);
  best = argmax[1 <= k < n](x[k]);
  z = prod[k < n](c64(x[k], 1));
}
