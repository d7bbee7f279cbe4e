const T: u8[12] = [0, 1, 2, 3, 4, 5, 6,
                   7, 8, -9, 10, 11];
                   //~ 26: error[does-not-fit]: -9 does not fit u8
kernel long_list() -> (y: u8) {
  y = T[0];
}
