# Hermes reads this in place of its default, in which a second model answers for the person.
approvals:
  mode: manual
