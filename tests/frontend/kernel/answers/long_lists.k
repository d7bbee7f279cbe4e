// The lexer takes a long run of literals as one token.
// case: 11 => -11; 78
const T: i8[14] = [3 - 3, 1, 2, 3, 4, 5, 6, 7,
                   8, 9, 0xA, -11, 12, 10 + 3,];
fn add(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, h: i32, i: i32, j: i32, k: i32, l: i32) -> i32 =
    a + b + c + d + e + f + g + h + i + j + k + l;
kernel long_lists(at: u8) -> (entry: i8, total: i32) {
  entry = T[at % 14];
  total = add(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
}
