// Division rounds down, gives 0 for 0, and wraps.
// case: [7, -7, 7, -7, 5, -128]; [2, 2, -2, -2, 0, -1]
//   => [3, -4, -4, 3, 0, -128]; [1, 1, -1, -1, 0, 0]; [2, -3, 2, -3, 1, -43]; [3, 1, 3, 1, 1, 0]; [7, 7, 7, 7, 5, -128]
// sweep N: 1 67
const N = 6;
kernel division(a: i8[N], b: i8[N]) -> (q: i8[N], r: i8[N], third: i8[N], low: i8[N], size: i8[N]) {
  q = a / b;
  r = a % b;
  third = a / 3;
  low = a % 4;
  size = abs(a);
}
