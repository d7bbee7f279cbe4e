// Several iterations share a pass through memory, and those left over come first.
// run: --spes 6 => iterations at a time
// run: --spes 2 -D STEPS=66 -D N=70001
const N = 200003;
const STEPS = 67;
kernel sweeps(x: i32[N]) -> (y: i32[N]) {
  var u = x;
  for s < STEPS {
    u[i] = (u[max(i - 4, 0)] ^ u[min(i + 4, N - 1)]) + i32(s);
  }
  y = u;
}
