"""`tvm-matrix verify`: the same cases before and after a change to TVM, and one verdict."""
