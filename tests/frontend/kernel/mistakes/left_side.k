kernel left_side(x: f32[4]) -> (y: f32[4]) {
  y[0] = x[0];
  //~ 5: error[syntax]: an index on the left is a new name, which runs over the extent
}
