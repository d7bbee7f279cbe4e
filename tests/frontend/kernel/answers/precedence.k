// case: 2; 3; 4 => [14, -5, 256, 3, 2, 2, 1, 4, -1]
kernel precedence(a: i32, b: i32, c: i32) -> (y: i32[9]) {
  y[i] = i == 0 ? a + b * c
       : i == 1 ? a - b - c
       : i == 2 ? a << b + c
       : i == 3 ? a | b & 1 ^ c & 0
       : i == 4 ? a * c % b
       : i == 5 ? (a > b ? 1 : b > c ? 3 : 2)
       : i == 6 ? i32(a < b == b < c || a > c && false)
       : i == 7 ? (let d = a * a; let e = -~d; e - 1)
       : -a / b;
}
