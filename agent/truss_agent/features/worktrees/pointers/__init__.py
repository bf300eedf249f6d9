"""Where a reviewer should look first, and what can be folded away: plain rules on a diff, with no model."""
