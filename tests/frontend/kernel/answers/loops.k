// case STEPS=0: [1, 2, 3] => [1, 2, 3]; 0; 0
// case STEPS=4: [1, 2, 3] => [8, 9, 7]; 3; 12
// case STEPS=90: [1, 2, 3] => [4006, 4007, 4008]; 2880067194370816120; 270
// sweep N: 1 21
const N = 3;
const STEPS = 7;
kernel loops(x: i32[N]) -> (y: i32[N], fibonacci: u64, inner: i64) {
  var v = x;
  var a = u64(0);
  var b = u64(1);
  var count = 0;
  for s < STEPS {
    v[i] = v[(i + 1) % N] + i32(s);
    let old = a;
    a = b;
    b = old + b;
    for t < 3 { count = count + 1; }
    for t < 0 { v[i] = v[i + N]; }
  }
  y = v;
  fibonacci = a;
  inner = count;
}
