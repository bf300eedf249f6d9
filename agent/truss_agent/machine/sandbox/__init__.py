"""What the operating system lets an agent's processes do."""
