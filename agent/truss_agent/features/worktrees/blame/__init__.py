"""Whose fault a failed check is: nobody's if it is flaky, and otherwise the work's or the target's."""
