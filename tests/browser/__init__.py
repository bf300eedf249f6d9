"""Tests in Chromium. As a package, they can end Playwright when the last of them has run."""
