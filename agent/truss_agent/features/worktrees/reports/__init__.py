"""The JUnit XML that a check writes: finding it, and reading the failed tests from it."""
