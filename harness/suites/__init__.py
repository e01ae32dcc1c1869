"""The built-in suites. Each module yields its cases from cases(); regressions/ holds case files."""
