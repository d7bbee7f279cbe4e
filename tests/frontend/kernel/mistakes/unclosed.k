kernel unclosed(x: f32) -> (y: f32) {
  y = x;
  //~ 9: error[syntax]: expected '}' before the end of the text
