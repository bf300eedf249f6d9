"""What the hub makes of a check that is flaky, or that fails on the target too."""
