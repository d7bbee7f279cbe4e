// Reads of one array that lie far apart get a window each.
// run: --spes 6
const N = 200001;
kernel distant(x: f64[N]) -> (y: f64[N / 2], every: f64[N / 3]) {
  y[i] = x[i] + x[N - 1 - i] * x[i + N / 2];
  every[i] = x[3 * i + 1];
}
