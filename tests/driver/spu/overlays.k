// More code than a local store holds, before a loop and inside it: a 64-bit division takes hundreds of instructions.
const N = 200;
const ROUNDS = 3;
kernel overlays(x: i64[N], b: u8[N]) -> (y: i64[N]) {
  let top = max[i < N](x[i] / i64(b[i]));
  var v = x / (top >> 40);
  for round < ROUNDS {
    for s < 5 {
      let least = min[i < N](v[i] >> s);
      v = (v ^ least) / (i64(b) + s) + x / (v | 1) + v % (x >> s);
    }
  }
  y = v;
}
