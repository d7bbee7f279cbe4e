// case: [1, 3] => 4; [0.25, 0.75]; [7, 7]
// sweep N: 1 1000
const N = 2;
kernel outputs_are_read(x: f64[N]) -> (total: f64, share: f64[N], filled: u8[N]) {
  total = sum[k < N](abs(x[k]));
  share = x / total;
  filled = 7;
}
